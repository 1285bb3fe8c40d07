"""The numbers, times and URLs that Anoa.Sql reads, on seeded input, with Python as the reference."""

import random
import re
import struct
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import pytest

from harness import ROOT, run_native


def answers(parser, lines):
    # The linker wants the name that only libpq-dev installs.
    link = ROOT / "build" / "native-libraries" / "libpq.so"
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to("/usr/lib/x86_64-linux-gnu/libpq.so.5")
    output = run_native("sql_texts.pas", parser, flags=(f"-Fl{link.parent}",), stdin="\n".join(lines) + "\n")
    return list(zip(lines, output.split("\n")[:-2], strict=True))


def noise(dice, letters, most):
    return "".join(dice.choices(letters, k=dice.randrange(most)))


@pytest.mark.parametrize(("parser", "scale"), [("whole", 1), ("money", 10000)])
def test_a_number_is_read_exactly_or_refused(parser, scale):
    dice = random.Random(14)
    lines = [str(Decimal(sign * 2**63 + step) / scale) for sign in (-2, -1, 0, 1, 2) for step in (-1, 0, 1)]
    lines += [noise(dice, "00000123456789", 22) + noise(dice, "00019.e-+x", 6) for _ in range(3000)]
    lines += ["-" + line for line in lines]
    for line, answer in answers(parser, lines):
        is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?", line)
        value = Fraction(Decimal(line)) * scale if is_number else None
        fits = is_number and value.denominator == 1 and -(2**63) <= value < 2**63
        assert (None if answer == "-" else Fraction(answer) * scale) == (value if fits else None), line


def test_a_float_keeps_every_bit():
    dice = random.Random(14)
    lines = [repr(struct.unpack("d", struct.pack("Q", dice.randrange(0x7FF << 52)))[0]) for _ in range(10000)]
    for line, answer in answers("float", [*lines, "5e-324", "1.7976931348623157e308", "-Infinity"]):
        assert float(answer) == float(line)
    assert {answer for _, answer in answers("float", ["1e999", "", "1 ", "1,5"])} == {"-"}


def test_a_time_comes_back_in_utc():
    dice = random.Random(14)
    lines = []
    for _ in range(3000):
        time = datetime(1, 1, 3, tzinfo=timezone.utc) + timedelta(milliseconds=dice.randrange(3652050 * 86400000))
        if dice.randrange(2):
            time = time.replace(year=dice.randrange(1890, 2079), day=dice.randrange(1, 29))
            time = time.replace(microsecond=dice.randrange(10**6))
        zone = timezone(timedelta(seconds=dice.randrange(-50000, 50000) // 15 * 15))
        lines.append(time.astimezone(zone).isoformat(dice.choice(" T")))
    for line, answer in answers("time", lines):
        expected = datetime.fromisoformat(line).astimezone(timezone.utc).replace(tzinfo=None)
        assert answer == expected.isoformat(" ", "microseconds").rstrip("0").rstrip("."), line
    wrong = ["infinity", "2023-02-29", "0044-03-15 BC", "2024-01-01 24:00", "2024-01-01 10:00:00 CET", "45000.5", ""]
    assert {answer for _, answer in answers("time", wrong)} == {"-"}
    answers("time", [line[: dice.randrange(30)] + noise(dice, "0139:+-.Z ", 8) for line in lines])


def test_a_password_that_is_not_escaped_is_never_shown():
    dice = random.Random(14)
    parts = ["hunter2", "hunter2", "5", "@", "/", "?", "%", "%40", "=", "&", ":", ",", "[", "]", "#", "user="]
    lines = [f"postgres://anoa:{noise(dice, parts, 7)}@db.test/shop{dice.choice(['', '?port=1'])}" for _ in range(3000)]
    assert [(line, answer) for line, answer in answers("url", lines) if "hunter2" in answer] == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("db.test/x", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("127.0.0.1.test/x", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("localhost/x?hostaddr=192.0.2.1", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("localhost/x?sslrootcert=system", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("db.test/x?sslmode=require&sslrootcert=system", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("localhost/x?sslrootcert=/ca", "sslmode=verify-full sslrootcert=/ca"),
        ("localhost,db.test/x", "sslmode=verify-full sslrootcert=/usr/lib/ssl/cert.pem"),
        ("db.test/x?sslmode=require&user=me%40home", "sslmode=require"),
        ("127.0.0.1/x", ""),
    ],
)
def test_the_defaults_for_tls(url, expected, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    [(_, answer)] = answers("url", [f"postgres://{url}"])
    assert "client_encoding" in answer
    assert " ".join(sorted(word for word in answer.split() if word.startswith("ssl"))) == expected
