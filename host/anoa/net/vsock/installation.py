"""Builds vhost-device-vsock from crates.io, with a few faults patched, into the user's data folder."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ... import apt
from ...errors import BuilderError, say
from ...paths import digest
from ...versions import dotted

_CRATE = "vhost-device-vsock"
_VERSION = "0.2.0"
# `cargo info` came with it.
_OLDEST_CARGO = (1, 82)
# Packages, and where they put it. `cargo` is recent enough in Debian 13; Debian 12 and Ubuntu add later ones beside it.
_CARGO_PACKAGES = {
    "cargo": "/usr/bin/cargo",
    "cargo-web": "/usr/bin/cargo",
    "cargo-1.85": "/usr/lib/rust-1.85/bin/cargo",
    "cargo-1.82": "/usr/lib/rust-1.82/bin/cargo",
}

# Pairs of a pattern in the crate's sources and its replacement.
_PATCHES = (
    # A half close from the host was passed on as a full one, which lost the reply.
    (r"\.set_flag\(VSOCK_FLAGS_SHUTDOWN_RCV\)", ""),
    # A connection whose host side had gone stayed open, whether it was read or written next.
    (
        r"= self\.stream\.read_volatile\(&mut buf\)",
        r"\g<0>.or_else(|error| match error {"
        " vm_memory::VolatileMemoryError::IOError(e) if e.kind() == ErrorKind::ConnectionReset => Ok(0),"
        " other => Err(other) })",
    ),
    (r'dbg!\("err:\{:\?\}", err\);', "drop(err); self.rx_queue.enqueue(RxOps::Reset);"),
    # A client that left before the guest had accepted it ended the back end.
    (r"(self\.stream\.write_all\(response\.as_bytes\(\)\))\.unwrap\(\)", r"drop(\1)"),
    # Buffered output was not flushed while input waited, so a long echo stalled for good.
    (
        r"VSOCK_OP_CREDIT_REQUEST => \{",
        r"\g<0> match self.tx_buf.flush_to(&mut self.stream) {"
        " Ok(count) => self.fwd_cnt += Wrapping(count as u32),"
        " Err(Error::LocalTxBufFlush(e)) if e.kind() == ErrorKind::WouldBlock => (),"
        " Err(_) => self.rx_queue.enqueue(RxOps::Reset) }",
    ),
    # Each request for credit put its answer ahead of a pending reset, which so never left.
    (r"if self\.contains\(RxOps::CreditUpdate\.bitmask\(\)\)", r"\g<0> && !self.contains(RxOps::Reset.bitmask())"),
    # Bytes that wrapped around the end of that buffer were taken from the wrong place.
    (r"data_buf\.copy_to\(remain_txbuf\)", "data_buf.offset(len).unwrap().copy_to(remain_txbuf)"),
    # Clients were numbered from 0, and refused once that reached a host port to which the guest was connected.
    (r"local_port: Wrapping\(0\)", "local_port: Wrapping(1 << 30)"),
    # It took a whole core while any connection was open.
    (r"epoll::Events::EPOLLIN \| epoll::Events::EPOLLOUT", r"\g<0> | epoll::Events::EPOLLET"),
)


def back_end_path() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").absolute()
    return data / "anoa" / f"{_CRATE}-{digest(_VERSION, _PATCHES)}"


def install() -> None:
    target = back_end_path()
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            cargo = _find_cargo()
            say(f"building {_CRATE}, which takes a few minutes")
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                _build(cargo, Path(folder)).replace(target)


def _find_cargo() -> Path:
    missing = [] if shutil.which("cc") else ["gcc", "libc6-dev"]
    installed = filter(None, map(shutil.which, ("cargo", *_CARGO_PACKAGES.values())))
    cargo = next(filter(_is_recent, installed), None)
    if not cargo:
        package = _recent_package()
        missing += [package, "ca-certificates"]
        cargo = _CARGO_PACKAGES[package]
    if missing:
        apt.install(missing)
    return Path(cargo)


def _recent_package() -> str:
    offered = apt.offered_versions(list(_CARGO_PACKAGES)) if shutil.which("apt-get") else {}
    for package in _CARGO_PACKAGES:
        if offered.get(package, ()) >= _OLDEST_CARGO:
            return package
    raise BuilderError(
        f"the vsock back end needs Cargo {dotted(_OLDEST_CARGO)} or later, and apt-get offers none; "
        "install one, as with rustup, and run --setup again"
    )


def _is_recent(cargo: str) -> bool:
    version = subprocess.run([cargo, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_CARGO


def _build(cargo: Path, folder: Path) -> Path:
    def run(*arguments: str | Path) -> None:
        # Cargo must find the compiler that came with it.
        environment = {**os.environ, "PATH": f"{cargo.parent}:{os.environ.get('PATH', os.defpath)}"}
        result = subprocess.run([cargo, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        if result.returncode != 0:
            raise BuilderError(f"cargo could not build {_CRATE}:\n{result.stderr.strip()[-2000:]}")

    # This leaves the sources in Cargo's cache.
    run("info", f"{_CRATE}@{_VERSION}")
    cache = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    fetched = next(cache.glob(f"registry/src/*/{_CRATE}-{_VERSION}"), None)
    if not fetched:
        raise BuilderError(f"cargo did not leave the sources of {_CRATE} in {cache}")
    crate = Path(shutil.copytree(fetched, folder / "crate", copy_function=shutil.copy))
    _patch(sorted(crate.glob("src/*.rs")))
    run("install", "--path", crate, "--locked", "--no-default-features", "--root", folder)
    return folder / "bin" / _CRATE


def _patch(sources: list[Path]) -> None:
    for pattern, replacement in _PATCHES:
        affected = [source for source in sources if re.search(pattern, source.read_text())]
        if not affected:
            raise BuilderError(f"the sources of {_CRATE} {_VERSION} are not the published ones: they lack {pattern}")
        for source in affected:
            source.write_text(re.sub(pattern, replacement, source.read_text()))
