"""A certificate authority for tests, on the openssl command. Its keys are on the curve P-256, so it is quick."""

import ipaddress
import itertools
import ssl
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from .namespace import GUEST_ADDRESS, HOST_ADDRESS

DAY = 24 * 3600
# The last is the host, as a guest sees it through QEMU's user network.
LOCAL_NAMES = ("localhost", "127.0.0.1", GUEST_ADDRESS, HOST_ADDRESS, "10.0.2.2")
KEY_KINDS = {"ec": ("ec", "-pkeyopt", "ec_paramgen_curve:P-256"), "rsa": ("rsa:2048",), "weak": ("rsa:1024",)}

_CONFIGURATION = """
[ca]
default_ca = tests
[tests]
database = index.txt
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
copy_extensions = copy
policy = any
[any]
organizationName = optional
commonName = supplied
[req]
distinguished_name = any
"""
_OF_AUTHORITY = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign,cRLSign"]


class Certificate(NamedTuple):
    """Two PEM files. The first holds the certificate, and after it those of its intermediate authorities."""

    path: Path
    key: Path


def _alternative_name(name):
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


def _of_peer(usage, names):
    alternatives = ["subjectAltName=" + ",".join(map(_alternative_name, names))] if names else []
    # A scanner objects to a certificate that names no list of revocations. Nothing fetches it.
    revocations = "crlDistributionPoints=URI:http://ca.invalid/list"
    return ["basicConstraints=CA:false", f"extendedKeyUsage={usage}", revocations, *alternatives]


def _date(seconds_from_now):
    return time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + seconds_from_now))


class Authority:
    """Keeps its files in the folder, which a guest can be given. `root` is the file that a peer has to trust."""

    def __init__(self, folder, name="Test Root", parent=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "ca.cnf").write_text(_CONFIGURATION)
        (self.folder / "index.txt").touch()
        self._numbers = parent._numbers if parent else itertools.count()
        self._own = self._make(name, _OF_AUTHORITY, parent)
        self._chain = self._own.path.read_text() if parent else ""
        self.root = parent.root if parent else self._own.path

    def intermediate(self, name="Test Intermediate"):
        return Authority(self.folder, name, self)

    def server(self, *names, **options):
        """For these names and addresses, or for LOCAL_NAMES. The options are `kind` of key, and `valid`: from when to
        when, in seconds from now."""
        return self._make_server(names, self, **options)

    def client(self, name, *other_names, **options):
        return self._make(name, _of_peer("clientAuth", other_names), self, **options)

    def expired(self):
        return self.server(valid=(-2 * DAY, -DAY))

    def self_signed(self):
        return self._make_server((), None)

    def wrongly_named(self):
        return self.server("elsewhere.test")

    def client_context(self, certificate=None):
        """For Python's clients: it trusts this authority alone, and tells an end from close_notify."""
        context = ssl.create_default_context(cafile=self.root)
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        # A host's settings may prefer a curve that takes an emulated guest ten times as long.
        context.set_ecdh_curve("prime256v1")
        if certificate:
            context.load_cert_chain(*certificate)
        return context

    def _make_server(self, names, issuer, **options):
        names = names or LOCAL_NAMES
        return self._make(names[0], _of_peer("serverAuth", names), issuer, **options)

    def _make(self, name, extensions, issuer, kind="ec", valid=(-DAY, 89 * DAY)):
        stem = self.folder / str(next(self._numbers))
        made = Certificate(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        request = stem.with_suffix(".csr")
        self._run(
            *("req", "-newkey", *KEY_KINDS[kind], "-nodes", "-keyout", made.key, "-out", request, "-utf8"),
            *("-subj", f"/O=Anoa/CN={name}", *(word for text in extensions for word in ("-addext", text))),
        )
        signer = ["-selfsign", "-keyfile", made.key]
        if issuer:
            signer = ["-cert", issuer._own.path, "-keyfile", issuer._own.key]
        dates = ["-startdate", _date(valid[0]), "-enddate", _date(valid[1])]
        self._run("ca", "-batch", "-notext", "-in", request, "-out", made.path, *signer, *dates)
        made.path.write_text(made.path.read_text() + (issuer._chain if issuer else ""))
        return made

    def _run(self, command, *arguments):
        words = ["openssl", command, "-config", "ca.cnf", *arguments]
        result = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
