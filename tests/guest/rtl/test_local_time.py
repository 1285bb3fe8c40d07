"""Local time in a guest whose clock starts just before a change of daylight saving, against Python's zoneinfo."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import pytest

from anoa.cli import options
from anoa.errors import BuilderError
from harness import run_guest

# Time enough to boot on a busy machine. The guests wait side by side.
LEAD_SECONDS = 12
CHANGES = [
    ("Europe/Berlin", "Europe/Berlin", "2027-10-31T01:00:00"),
    ("Australia/Sydney", ":Australia/Sydney", "2045-09-30T16:00:00"),
    ("America/New_York", "EST+5EDT,M3.2.0,M11.1.0", "2030-03-10T07:00:00"),
]
INSTANTS = [1_200_000_000, 1_500_000_000, 4_000_000_000, 4_015_000_000]
# As for an image whose zone is chosen where it runs. The builder brings Berlin's by itself.
EMBEDDED = "--embed=/usr/share/zoneinfo/Australia/Sydney:/usr/share/zoneinfo/Australia/Sydney"


def shown(moment):
    return moment.replace(tzinfo=None).isoformat()


def run_across(variable, change):
    instant = int(datetime.fromisoformat(change).replace(tzinfo=timezone.utc).timestamp())
    start = shown(datetime.fromtimestamp(instant - LEAD_SECONDS, timezone.utc))
    # On KVM the guest would take the host's clock.
    flags = [EMBEDDED, "--accel", "tcg"]
    parameters = {"env": {"TZ": variable}, "arguments": [instant, *INSTANTS], "net": "none"}
    return instant, run_guest("rtl_zones.pas", *flags, qemu_arguments=["-rtc", f"base={start}"], **parameters)


def test_the_clocks_change_while_the_guest_runs():
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda case: run_across(*case[1:]), CHANGES))
    for (name, _, _), (change, guest) in zip(CHANGES, runs, strict=True):
        assert (guest.exit_code, guest.errors) == (0, "")
        zone, lines = ZoneInfo(name), guest.output.splitlines()
        instants = [int(line.split()[0]) for line in lines[:2]]
        assert instants[0] < change <= instants[1]
        assert len({datetime.fromtimestamp(instant, zone).utcoffset() for instant in instants}) == 2
        for line, instant in zip(lines[:2], instants, strict=True):
            local = datetime.fromtimestamp(instant, zone)
            offset, hour = int(local.utcoffset().total_seconds()), local.hour
            times = f"{shown(local)} {shown(local.astimezone(timezone.utc))}"
            assert line == f"{instant} {times} {instant} {offset} {offset} {local:%Z} {hour} {hour} {local:%Z}"
        for line, instant in zip(lines[2:], INSTANTS, strict=True):
            local = datetime.fromtimestamp(instant, zone)
            dated = f" {instant} {shown(local)}" if instant < 2**31 else ""
            assert line == f"{local.isoformat(timespec='milliseconds')} {shown(local)} {shown(local)} {instant}{dated}"


def test_a_zone_that_the_image_lacks_is_named():
    guest = run_guest("rtl_zones.pas", EMBEDDED, env={"TZ": ":/zones/Lima"}, arguments=[0], net="none")
    assert "the time zone /zones/Lima is not in the image" in guest.errors
    assert guest.output.split()[4] == "0"


def embeds_for(zone, *flags):
    return options.program_of(options.parse(["HelloWorld", "-e", f"TZ={zone}", *flags])).embeds


def test_the_builder_brings_the_zone_s_file():
    lisbon = "/usr/share/zoneinfo/Europe/Lisbon"
    assert embeds_for("Europe/Lisbon") == embeds_for(":Europe/Lisbon") == embeds_for(lisbon) == (f"{lisbon}:{lisbon}",)
    assert embeds_for("") == embeds_for("CET-1CEST") == embeds_for(":/own/zone") == ()
    assert embeds_for("Europe/Own", "-v", "/tmp:/usr/share/zoneinfo") == ()


@pytest.mark.parametrize(
    ("zone", "advice"),
    [("europe/berln", "did you mean Europe/Berlin"), ("Tokyo", "Asia/Tokyo"), ("../../../etc/passwd", "names are")],
)
def test_an_unknown_zone_is_named(zone, advice):
    with pytest.raises(BuilderError, match=f"no time zone '{zone}'; .*{advice}"):
        embeds_for(zone)
