"""A deployment's log: bounded on disk, and followed without a gap."""

import random

from anoa.deploy import log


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
