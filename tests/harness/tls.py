"""The guest tls_probe.pas with its certificates, and clients for it."""

import contextlib
import http.client
import http.server
import socket
import ssl
import threading
import urllib.parse

from . import web
from .certificates import Authority
from .guests import boot
from .namespace import HOST_ADDRESS

HTTP, HTTPS, REQUIRING, ACCEPTING, ISOLATED, HASTY, RENEWED, ECHO, LOTTERY = 80, 443, 444, 445, 446, 447, 448, 7, 8
REDIS = 6379


class Files(Authority):
    """The folder that the guest has as /tls."""

    def __init__(self, folder):
        super().__init__(folder)
        self.issuer = self.intermediate()
        self.ada = self.client("Adä, Countess", "ada.test")
        (self.folder / "root.pem").write_text(self.root.read_text())
        self.install("server", self.issuer.server())
        self.install("wildcard", self.server("*.shop.test"))
        self.install("exact", self.server("pay.shop.test"))
        self.install("exact-rsa", self.server("pay.shop.test", "rsa.test", kind="rsa"))
        self.install("renewed", self.server())
        self.install("client", self.ada)

    def install(self, name, certificate):
        (self.folder / f"{name}.pem").write_bytes(certificate.path.read_bytes())
        (self.folder / f"{name}.key").write_bytes(certificate.key.read_bytes())


@contextlib.contextmanager
def boot_probe(files, **parameters):
    flags = ["-v", f"{files.folder}:/tls:ro", "--add-host", f"host.test:{HOST_ADDRESS}"]
    usual = {"ports": [HTTPS], "net": "multiqueue", "cores": 2, "env": {"SSL_CERT_FILE": "/tls/root.pem"}}
    with boot("tls_probe.pas", *flags, **usual | parameters) as guest:
        guest.files = files
        yield guest


def connect(guest, port=HTTPS, context=None, name="localhost", session=None):
    """An end without close_notify raises an error."""
    wire = guest.connect(port)
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    context = context or guest.files.client_context()
    return context.wrap_socket(wire, server_hostname=name, session=session, suppress_ragged_eofs=False)


def client_hello(context):
    output = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname="localhost").do_handshake()
    return output.read()


def ask(connection, target, body=None):
    client = http.client.HTTPConnection("localhost")
    client.sock = connection
    response = web.ask(client, target, "GET" if body is None else "POST", body)
    assert response.status == 200, response.body
    return response.body


def call(guest, route, body=b"", through=HTTP, **query):
    """The answer, or the class and message of the handler's exception."""
    with guest.connect(HTTP) if through == HTTP else connect(guest, through) as connection:
        return ask(connection, f"/{route}?{urllib.parse.urlencode(query)}", body).decode()


class _Greeter(http.server.BaseHTTPRequestHandler):
    wbufsize = -1

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def https_server(probe, certificate, names=None):
    """Gives its port on the host. It adds the names that its clients ask for to the list."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    context.sni_callback = lambda _, name, __: None if names is None else names.append(name)
    with probe.entered():
        server = http.server.HTTPServer((HOST_ADDRESS, 0), _Greeter)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
