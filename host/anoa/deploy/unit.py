"""A deployment's systemd user unit, which starts its supervisor whenever the user's service manager starts.

All of its files lie in the deployment's folder, and systemd links to the unit there. The supervisor's code is among
them, so that neither a moved checkout nor an update comes between a saved version and its next boot.
"""

import io
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from ..errors import BuilderError
from ..paths import PACKAGE, digest
from .state import Home, write_durably

_TEMPLATE = """\
# Written by anoa --install. Remove it with anoa --uninstall, and change it with systemctl --user edit.
[Unit]
Description=Anoa deployment "{name}"
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=/bin/sh {script}
Restart=on-failure
RestartSec=2
# The supervisor drains its guests, and restarts one that runs out of memory.
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
"""
# What a supervisor would have inherited from the builder, and needs.
_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE", "XDG_CACHE_HOME", "XDG_DATA_HOME")
_ENTRY = "import sys; sys.path.insert(0, sys.argv.pop(1)); from anoa.deploy.supervisor import run_unit; run_unit()"
_LINGERING = Path("/var/lib/systemd/linger")


class Unit:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = next(home.folder.glob("anoa-*.service"), None) or home.folder / _name_for(home)
        self._script = home.folder / "start"
        self._code = home.folder / "supervisor.zip"
        self.name = self._file.name

    @property
    def is_installed(self) -> bool:
        return self._file.exists()

    def is_enabled(self) -> bool:
        """Whether the manager's next start starts it. Offline, systemctl reads the links by itself."""
        return self.is_installed and _systemctl("is-enabled", self.name, SYSTEMD_OFFLINE="1").returncode == 0

    def install(self) -> None:
        """Also brings the files up to date. No supervisor may be running from them."""
        require_manager()
        write_durably(self._code, _zipped_code())
        write_durably(self._script, os.fsencode(self._script_text()))
        name = os.fsencode(self._home.name).decode(errors="replace").replace("%", "%%")
        text = _TEMPLATE.format(name=name, script=_quoted(self._script)).encode()
        # systemd takes a newer file for a changed one.
        if not self.is_installed or self._file.read_bytes() != text:
            write_durably(self._file, text)
        self.enable()

    def enable(self) -> None:
        if (result := _systemctl("enable", self._file)).returncode != 0:
            raise BuilderError(f"systemd did not take {self.name}: {result.stdout.strip()}")

    def start(self) -> None:
        """Returns when the supervisor answers."""
        # A supervisor that has just been stopped may still count as active.
        if _systemctl("restart", self.name).returncode != 0:
            raise BuilderError(f"{self.name} did not start; see: journalctl --user -u {self.name}")

    def stop(self) -> None:
        """For a unit that is waiting to restart its supervisor. Where no manager answers, none is waiting."""
        _systemctl("stop", self.name)

    def uninstall(self) -> None:
        self.stop()
        # This fails if the user has disabled it already. Offline, systemctl removes the links by itself.
        _systemctl("disable", self.name, SYSTEMD_OFFLINE="1" if why_no_manager() else "0")
        for file in (self._file, self._script, self._code):
            file.unlink(missing_ok=True)

    def _script_text(self) -> str:
        mask = os.umask(0o077)
        os.umask(mask)
        exports = [f"export {name}={shlex.quote(os.environ[name])}" for name in _VARIABLES if name in os.environ]
        command = shlex.join(map(str, [_lasting_python(), "-I", "-c", _ENTRY, self._code, self._home.folder]))
        return "\n".join([f"umask {mask:03o}", *exports, "cd /", f"exec {command}", ""])


def has_systemd() -> bool:
    """As sd_booted(3) tells. Containers often have its programs without running it."""
    return os.path.isdir("/run/systemd/system")


def why_no_manager() -> str | None:
    answer = _systemctl("show", "--property=Version").stdout
    if re.search("^Version=", answer, re.MULTILINE):
        return None
    if not has_systemd():
        return "this system does not run systemd"
    return f"your own systemd does not answer ({' '.join(answer.split())})"


def lingers() -> bool:
    """Whether the user's manager runs from boot to shutdown, and not only while the user is logged in."""
    return (_LINGERING / _user()).exists()


def lingering_command() -> str:
    return f"sudo loginctl enable-linger {shlex.quote(_user())}"


def notify_ready() -> None:
    """Tell the manager that started this process, as sd_notify(3) does."""
    if address := os.environ.pop("NOTIFY_SOCKET", None):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", re.sub("^@", "\0", address))


def require_manager() -> None:
    if obstacle := why_no_manager():
        advice = f"; log in, or run: {lingering_command()}" if has_systemd() else ""
        raise BuilderError(f"a unit cannot be started: {obstacle}{advice}")


def _user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def _name_for(home: Home) -> str:
    """Units have few letters to choose from, and one space of names for all state folders."""
    plain = re.sub(r"[^a-z0-9_-]", "_", home.name.lower())
    is_unique = plain == home.name.lower() and home.is_in_default_place
    return f"anoa-{plain}.service" if is_unique else f"anoa-{plain}.{digest(home.folder)[:8]}.service"


def _quoted(path: Path) -> str:
    """One word of a command line, with no specifier or variable in it (systemd.service(5), "Command lines")."""
    doubled = os.fsencode(path).replace(b"%", b"%%").replace(b"$", b"$$")
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], doubled)
    return f'"{escaped.decode()}"'


def _lasting_python() -> Path:
    """This interpreter, if possible by a name that outlasts a virtual environment and an upgrade of the system."""
    general = Path(sys.base_prefix, "bin", "python3")
    base = general.with_name(f"python3.{sys.version_info.minor}")
    # A virtual environment's interpreter may be a copy.
    exact = base if sys.prefix != sys.base_prefix and base.exists() else Path(sys.executable)
    return general if general.exists() and general.samefile(exact) else exact


def _zipped_code() -> bytes:
    import zipfile

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        for module in PACKAGE.rglob("*.py"):
            archive.write(module, module.relative_to(PACKAGE.parent))
    return content.getvalue()


def _systemctl(*arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which("systemctl"):
        return subprocess.CompletedProcess(arguments, 127, "systemctl is not installed")
    return subprocess.run(
        ["systemctl", "--user", *arguments],
        # cron and the runners of pipelines start outside a login session.
        env={"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}", **os.environ, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
