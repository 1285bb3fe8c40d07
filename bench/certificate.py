"""The one certificate that all HTTPS servers show, and a client that takes it."""

import functools
import ssl
from pathlib import Path

from bench.shell import WORK, run

FOLDER = WORK / "tls"


@functools.cache
def make() -> Path:
    """The folder, with cert.pem and key.pem."""
    FOLDER.mkdir(exist_ok=True)
    kind = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost")
    run("openssl", "req", "-x509", *kind, "-days", 365, "-keyout", "key.pem", "-out", "cert.pem", folder=FOLDER)
    return FOLDER


@functools.cache
def client_context() -> ssl.SSLContext:
    """Like the load generators, it verifies nothing."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
