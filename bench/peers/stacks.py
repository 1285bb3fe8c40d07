"""The software that the Linux peers run, each as a root folder that holds nothing else."""

import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import certificate
from bench.shell import PEERS, PROGRAMS, WORK, run

NGINX_COMMAND = "exec /usr/sbin/nginx -c /etc/nginx.conf"
UWSGI_PLUGIN = Path("/usr/lib/uwsgi/plugins/python3_plugin.so")
LARGE_BODY = 1 << 20


@dataclass(frozen=True)
class Stack:
    name: str
    packages: tuple[str, ...]
    fill: Callable[[Path], None]
    command: str

    def make_root(self) -> Path:
        root = WORK / f"{self.name}-root"
        shutil.rmtree(root, ignore_errors=True)
        for folder in ("dev", "etc", "proc", "tmp"):
            (root / folder).mkdir(parents=True)
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
        (root / "etc/group").write_text("root:x:0:\n")
        (root / "start").write_text(self.command + "\n")
        add_program(root, "/bin/busybox")
        self.fill(root)
        return root


def add_program(root: Path, program: str | Path, place: str | None = None) -> None:
    """Copies it with the libraries that it needs."""
    libraries = re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", program], capture_output=True, text=True).stdout)
    for source, target in [(program, place or str(program)), *((library, library) for library in libraries)]:
        copy = root / target.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)


def _add_nginx(root: Path, locations: str) -> None:
    add_program(root, "/usr/sbin/nginx")
    for folder in ("var/lib/nginx", "var/log/nginx"):
        (root / folder).mkdir(parents=True)
    shutil.copy(PEERS / "nginx.conf", root / "etc")
    (root / "etc/locations.conf").write_text(locations)


def _fill_nginx(root: Path) -> None:
    _add_nginx(root, "location / { return 200 'Hello World'; } location = /large { root /tmp; }")
    (root / "tmp/large").write_bytes(b"x" * LARGE_BODY)


def _fill_logging_nginx(root: Path) -> None:
    logging = "if ($server_port = 81) { access_log /tmp/access.log; return 200 'Hello World'; }"
    _add_nginx(root, f"listen 81; location / {{ {logging} return 200 'Hello World'; }}")


def _fill_secured_nginx(root: Path) -> None:
    """As Anoa does it: its first choice of cipher, its key exchanges, and one ticket."""
    settings = """
        listen 443 ssl backlog=4096 reuseport;
        ssl_certificate /tls/cert.pem;
        ssl_certificate_key /tls/key.pem;
        ssl_protocols TLSv1.3;
        ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
        ssl_conf_command NumTickets 1;
        ssl_ecdh_curve X25519:P-256:P-384:P-521;
    """
    _add_nginx(root, settings + "location / { return 200 'Hello World'; }")
    shutil.copytree(certificate.make(), root / "tls")


def _fill_flask(root: Path) -> None:
    _add_nginx(root, "location / { include uwsgi_params; uwsgi_pass unix:/tmp/uwsgi; }")
    shutil.copy("/etc/nginx/uwsgi_params", root / "etc")
    shutil.copy(PEERS / "flask" / "uwsgi.ini", root / "etc")
    shutil.copy(PEERS / "flask" / "hello.py", root)
    extensions = run("/usr/bin/python3", "-BE", PEERS / "flask" / "collect.py", root).split()
    for program in ("/usr/bin/uwsgi-core", str(UWSGI_PLUGIN.resolve()), *extensions):
        add_program(root, program)


def pascal(program: str) -> Stack:
    """One of bench/programs, compiled for Linux."""

    def fill(root: Path) -> None:
        output = WORK / f"{program}-linux"
        output.mkdir(exist_ok=True)
        run("fpc", "-O2", "-Mobjfpc", "-Sh", "-XX", f"-FE{output}", f"-Fu{PROGRAMS}/linux", PROGRAMS / f"{program}.pas")
        add_program(root, output / program, "/program")
        # glibc loads it by name when a thread ends.
        add_program(root, "/lib/x86_64-linux-gnu/libgcc_s.so.1")
        add_program(root, "/lib/x86_64-linux-gnu/libpthread.so.0")

    return Stack(program, ("fp-compiler", "fp-units-rtl", "fp-units-fcl", "gcc", "libc6-dev"), fill, "/program")


NGINX = Stack("nginx", ("nginx-light",), _fill_nginx, NGINX_COMMAND)
LOGGING_NGINX = Stack("nginx-logging", ("nginx-light",), _fill_logging_nginx, NGINX_COMMAND)
SECURED_NGINX = Stack("nginx-https", ("nginx-light", "openssl"), _fill_secured_nginx, NGINX_COMMAND)
FLASK = Stack(
    "flask",
    ("nginx-light", "uwsgi-core", "uwsgi-plugin-python3", "python3-flask"),
    _fill_flask,
    f"/usr/bin/uwsgi-core --plugin {UWSGI_PLUGIN.parent}/python*.so --ini /etc/uwsgi.ini &\n{NGINX_COMMAND}",
)
REDIS = Stack(
    "redis",
    ("redis-server",),
    lambda root: add_program(root, "/usr/bin/redis-server"),
    "exec /usr/bin/redis-server --save '' --protected-mode no --loglevel warning",
)
