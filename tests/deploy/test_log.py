"""A deployment's log: bounded on disk, and followed without a gap."""

import random
import re
import subprocess
import sys

from anoa.deploy import log
from harness import ROOT


def test_a_reader_sees_every_line_once_while_the_files_stay_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "FILE_LIMIT", 1000)
    writer, reader = log.Log(tmp_path / "log"), log.Reader(tmp_path / "log")
    chance = random.Random(1)
    written = seen = reader.read()
    for _ in range(300):
        for _ in range(chance.randrange(10)):
            line = chance.randbytes(chance.randrange(50)).hex().encode() + b"\n"
            writer.write(line)
            written += line
        seen += reader.read()
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2000
    assert seen == written
    kept = log.Reader(tmp_path / "log").read()
    assert len(kept) > 900
    assert written.endswith(kept)


def test_a_full_disk_costs_whole_lines_which_the_log_then_counts(tmp_path):
    script = """
import pathlib, resource, sys
from anoa.deploy.log import Log
log = Log(pathlib.Path(sys.argv[1]))
for limit, lines in [(10, b"kept\\n"), (10, b"one\\ntwo\\n"), (10, b"three\\n"), (1000, b"again\\n")]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, 1000))
    log.write(lines)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "log"], check=True, cwd=ROOT / "host")
    assert re.fullmatch(r"kept\nanoa: \S+ 3 lines were dropped: .*\nagain\n", (tmp_path / "log").read_text())


def test_only_whole_lines_are_passed_on_and_an_endless_one_is_cut():
    passed = []
    lines = log.Lines(passed.append)
    for piece in (b"one\ntw", b"o", b"\nthr"):
        lines.feed(piece)
    lines.flush()
    assert passed == [b"one\n", b"two\n", b"thr\n"]
    for _ in range(100):
        lines.feed(bytes(4096))
    assert len(passed) > 3
    assert max(map(len, passed)) < 100_000
