"""Builds that start from an empty cache."""

import os
from pathlib import Path

from harness import run_builder


def test_rebuild_compiles_all_again_and_no_define_reaches_anoa(tmp_path):
    program = tmp_path / "p.pas"
    program.write_text("uses Stamp, Anoa.Cores; begin WriteLn(Text, CoreCount) end.")
    (tmp_path / "stamp.pas").write_text("unit Stamp; interface const Text = {$include %STAMP%}; implementation end.")

    def units_of(stamp, *flags):
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "STAMP": stamp}
        image = Path(run_builder(program, "-d", "ANOA_DEBUG", *flags, env=environment).stdout.strip())
        assert stamp.encode() in image.read_bytes()
        symbols = image.with_suffix(".debug").read_bytes()
        assert b"RTL.MEMORY" in symbols
        assert b"RTL.HEAPCHECKS" not in symbols
        return {(path.name, path.stat().st_mtime_ns) for path in image.parent.glob("units/*.ppu")}

    assert units_of("first stamp").isdisjoint(units_of("other stamp", "--rebuild"))
