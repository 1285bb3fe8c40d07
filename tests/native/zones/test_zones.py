"""Zone files against Python's zoneinfo, rules against glibc, and both against damage."""

import os
import random
import time
import zoneinfo
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import run_native
from harness.mutation import mutate

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# Both hemispheres, a winter time, half an hour of daylight saving, changes at -1:00 and 26:00, and a day left out.
ODD_ZONES = "Europe/Berlin Australia/Sydney Europe/Dublin Australia/Lord_Howe America/Nuuk Asia/Jerusalem Pacific/Apia"
RULES = [
    "CET-1CEST,M3.5.0,M10.5.0/3",
    "<-04>4<-03>,M9.1.6/24,M4.1.6/24",
    "AAA+3:30:15BBB2,J60/-1:30,J300/167",
    "AAA-12BBB,280,59/0",
    "<+0545>-5:45",
]


def file_of(name):
    return next(path for folder in zoneinfo.TZPATH if (path := Path(folder, name)).exists()).read_bytes()


def answers(questions):
    text = "".join(f"{kind} {data.hex()}\n{' '.join(map(str, instants))}\n" for kind, data, instants in questions)
    return [line.split() for line in run_native("zones_filter.pas", stdin=text).splitlines()[:-1]]


def expected(zone, instant):
    moment = EPOCH + timedelta(seconds=instant)
    local, reading = moment.astimezone(zone), moment.replace(tzinfo=zone)
    offsets = [int(each.utcoffset().total_seconds()) for each in (local, reading)]
    date = f"{local.year}-{local.month}-{local.day},{local.isoweekday() % 7}"
    return f"{date},{offsets[0]},{local.tzname().encode().hex().upper()},{offsets[1]}"


def around_changes(zone, year):
    """Each half hour, and the second before it, on the days around a change."""
    start = int(datetime(year, 1, 1, tzinfo=timezone.utc).timestamp())
    for day in range(start, start + 366 * 86400, 86400):
        if len({datetime.fromtimestamp(instant, zone).utcoffset() for instant in (day, day + 86400)}) == 2:
            yield from (half - early for half in range(day - 86400, day + 2 * 86400, 1800) for early in (0, 1))


def test_every_zone_agrees_with_python():
    generator = random.Random(1)
    cases = {}
    for name in sorted(zoneinfo.available_timezones()):
        zone = zoneinfo.ZoneInfo(name)
        cases[zone] = [generator.randint(-4 * 10**9, 10**10) for _ in range(40)] + [-6 * 10**10, 25 * 10**10]
        if name in ODD_ZONES.split():
            cases[zone] += [instant for year in (2011, 2037, 2038, 2400) for instant in around_changes(zone, year)]
    assert sum(len(instants) > 1000 for instants in cases.values()) >= 5
    found = answers(("file", file_of(zone.key), instants) for zone, instants in cases.items())
    for (zone, instants), answer in zip(cases.items(), found, strict=True):
        assert answer == [expected(zone, instant) for instant in instants], zone


def test_rules_agree_with_the_c_library(monkeypatch):
    instants = range(1_700_000_000, 1_770_000_000, 7193)
    found = answers(("rule", rule.encode(), instants) for rule in RULES)
    try:
        for rule, answer in zip(RULES, found, strict=True):
            monkeypatch.setitem(os.environ, "TZ", rule)
            time.tzset()
            assert [int(item.split(",")[2]) for item in answer] == [time.localtime(at).tm_gmtoff for at in instants]
    finally:
        monkeypatch.undo()
        time.tzset()


def test_what_is_no_rule_is_refused():
    rules = ["", "CET", "AB1", "CET25", "CET1x", "<CET1", "CET1CEST,M3.5.0", "CET1CEST,M13.1.0,1", "CET1CEST,J0,1"]
    assert answers(("rule", rule.encode(), [0]) for rule in rules) == [["bad"]] * len(rules)


def test_a_damaged_zone_is_refused_or_gives_a_possible_offset():
    generator = random.Random(2)
    files = [file_of(name) for name in ("UTC", "Asia/Tokyo", "Asia/Kathmandu")]
    files += [files[1].rpartition(b"JST-9")[0] + rule.encode() + b"\n" for rule in RULES]

    def overwritten(data):
        at = generator.randrange(len(data))
        return data[:at] + generator.randbytes(1) + data[at + 1 :]

    damaged = [("file", files[1][:size]) for size in range(len(files[1]))]
    for _ in range(2000):
        damaged += [("file", mutate(generator, files)), ("file", overwritten(generator.choice(files)))]
        damaged.append(("rule", mutate(generator, [rule.encode() for rule in RULES])))
    found = answers((kind, data, [-(10**10), -(10**9), 0, 10**10]) for kind, data in damaged)
    assert found[: len(files[1])] == [["bad"]] * len(files[1])
    offsets = [int(item.split(",")[2]) for answer in found if answer != ["bad"] for item in answer]
    assert len(offsets) > 1000
    assert max(map(abs, offsets)) <= 26 * 3600
