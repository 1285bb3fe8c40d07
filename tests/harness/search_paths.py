"""Where the compiler looks for the units of tests."""

from pathlib import Path

from anoa.paths import ROOT, library_folders


def guest_folders() -> list[Path]:
    return [ROOT / "tests" / "guest" / "programs", *library_folders()]


def native_folders(source: Path) -> list[Path]:
    native = ROOT / "tests" / "native" / "programs"
    # Anoa's stand-ins for cthreads, cmem and cwstring must not hide the real ones from a Linux program.
    library = [folder for folder in library_folders() if not (folder / "cthreads.pas").exists()]
    return [source.parent / "fakes", native / "fakes", native, *library]
