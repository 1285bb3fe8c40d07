"""TLS in both directions and Anoa.Crypto, in one guest with two cores."""

import base64
import contextlib
import hashlib
import hmac
import random
import re
import select
import socket
import ssl
import subprocess
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness import GUEST_ADDRESS, HOST_ADDRESS, redis, tls, wait_until, web
from harness.certificates import DAY, Authority
from harness.tls import ask, call, client_hello, connect, https_server

VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
SESSION = "core active resumed version cipher name protocol subject fingerprint names"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tls.Files(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def probe(files):
    with tls.boot_probe(files) as guest:
        yield guest
        assert "a service's handler" not in guest.errors


def context_for(files, version, certificate=None):
    context = files.client_context(certificate)
    context.minimum_version = context.maximum_version = VERSIONS[version]
    return context


def session_of(connection):
    return SimpleNamespace(**dict(zip(SESSION.split(), ask(connection, "/session").decode().split("|"), strict=True)))


def der_of(path):
    return ssl.PEM_cert_to_DER_cert(re.search(r"-----BEGIN.*?-----END CERTIFICATE-----", path.read_text(), re.S)[0])


def read_until_closed(wire):
    with contextlib.suppress(ConnectionResetError):
        return web.read_to_end(wire)
    return b""


# The server


def test_curl_reaches_the_same_routes_by_https_and_http(probe, files):
    with probe.entered():
        secure = web.curl("--cacert", files.root, f"https://{GUEST_ADDRESS}/session").stdout
        plain = web.curl(f"http://{GUEST_ADDRESS}/session").stdout
    assert secure[1:] == b"|True|False|TLSv1.3|TLS_AES_128_GCM_SHA256||http/1.1|||"
    assert plain[1:] == b"|False|False|||||||"


def test_s_client_verifies_the_chain_and_sees_an_orderly_end(probe, files):
    command = ["openssl", "s_client", "-connect", f"{GUEST_ADDRESS}:443", "-CAfile", files.root, "-ign_eof"]
    command += ["-verify_return_error", "-verify_hostname", "localhost", "-groups", "ffdhe2048:P-384", "-msg"]
    with probe.entered():
        result = subprocess.run(command, input=b"GET /healthz HTTP/1.0\r\n\r\n", capture_output=True, check=True)
    for text in (b"Verification: OK", b"secp384r1", b"200 OK", b"<<< TLS 1.3, Alert [length 0002], warning close"):
        assert text in result.stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_a_session_is_resumed_on_any_core_and_keeps_its_client(probe, files, version):
    context = context_for(files, version, files.ada)
    with connect(probe, tls.REQUIRING, context) as first:
        seen, ticket, cipher = session_of(first), first.session, first.cipher()[0]
    assert (seen.resumed, seen.version, seen.cipher) == ("False", version, cipher)
    assert (seen.subject, seen.names, seen.name) == ("CN=Adä\\, Countess,O=Anoa", "ada.test", "localhost")
    assert seen.fingerprint == hashlib.sha256(der_of(files.ada.path)).hexdigest()
    cores = set()
    while len(cores) < 2:
        with connect(probe, tls.REQUIRING, context, session=ticket) as later:
            again = session_of(later)
        assert vars(again) == vars(seen) | {"core": again.core, "resumed": "True"}
        cores.add(again.core)


def ticket_from(probe, context, port=tls.HTTPS, name="localhost"):
    with connect(probe, port, context, name) as connection:
        ask(connection, "/healthz")
        return connection.session


def is_resumed(probe, context, ticket, port=tls.HTTPS, name="localhost"):
    with connect(probe, port, context, name, ticket) as connection:
        seen = session_of(connection)
    assert seen.name == (name or "")
    return seen.resumed == "True"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_ticket_is_for_one_name_and_one_server(probe, files, version):
    context = context_for(files, version)
    context.check_hostname = False
    for first in ("pay.shop.test", None):
        ticket = ticket_from(probe, context, name=first)
        for name in ("pay.shop.test", "localhost", None):
            assert is_resumed(probe, context, ticket, name=name) == (name == first)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        is_resumed(probe, context, ticket_from(probe, context, tls.ACCEPTING), tls.REQUIRING)


def test_a_ticket_ends_with_its_client_s_certificate(probe, files):
    # The guest's clock may be a second behind, and a certificate holds through its last second.
    brief, ends_by = files.client("brief", valid=(-DAY, 8)), time.time() + 10.5
    contexts = [context_for(files, version, brief) for version in VERSIONS]
    tickets = [ticket_from(probe, context, tls.REQUIRING) for context in contexts]
    time.sleep(max(0, ends_by - time.time()))
    for context, ticket in zip(contexts, tickets, strict=True):
        with (
            pytest.raises(ssl.SSLError, match="CERTIFICATE_EXPIRED"),
            connect(probe, tls.REQUIRING, context, session=ticket) as connection,
        ):
            connection.recv(1)


def test_tickets_end_with_their_key(probe, files):
    context = files.client_context(files.ada)
    ticket = ticket_from(probe, context, tls.REQUIRING)
    with connect(probe, tls.REQUIRING, context) as earlier:
        assert is_resumed(probe, context, ticket, tls.REQUIRING)
        call(probe, "key-life", seconds=0)
        wait_until(lambda: not is_resumed(probe, context, ticket, tls.REQUIRING))
        call(probe, "key-life", seconds=DAY)
        assert ask(earlier, "/healthz") == b"ok"
    wait_until(lambda: is_resumed(probe, context, ticket_from(probe, context, tls.REQUIRING), tls.REQUIRING))
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"), connect(probe, tls.REQUIRING) as connection:
        connection.recv(1)


def test_a_server_with_https_forbids_sniffing_once(probe):
    with connect(probe) as connection:
        connection.sendall(b"GET /missing HTTP/1.0\r\n\r\n")
        assert web.read_to_end(connection).count(b"\r\nX-Content-Type-Options: nosniff\r\n") == 1


def test_keys_are_updated(probe):
    command = ["openssl", "s_client", "-connect", f"{GUEST_ADDRESS}:{tls.ECHO}", "-quiet", "-no_ign_eof"]
    with probe.entered():
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with client:
        for line, answer in [(b"K\n", b"KEYUPDATE\n"), (b"one\n", b"one\n")] * 2:
            client.stdin.write(line)
            client.stdin.flush()
            assert answer in client.stdout


def test_old_versions_and_ciphers_are_refused(probe, files):
    old, weak = files.client_context(), context_for(files, "TLSv1.2")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        old.minimum_version, old.maximum_version = ssl.TLSVersion.TLSv1, ssl.TLSVersion.TLSv1_1
    old.set_ciphers("ALL:@SECLEVEL=0")
    weak.set_ciphers("ALL:!EECDH+AESGCM:!EECDH+CHACHA20:@SECLEVEL=0")
    for context, alert in ((old, "PROTOCOL_VERSION"), (weak, "HANDSHAKE_FAILURE")):
        with pytest.raises(ssl.SSLError, match=alert):
            connect(probe, context=context, name="pay.shop.test")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pay.shop.test", "exact"),
        ("WWW.Shop.Test", "wildcard"),
        ("rsa.test", "exact-rsa"),
        ("a.b.shop.test", "server"),
        ("shop.test", "server"),
        (None, "server"),
    ],
)
def test_the_name_chooses_the_certificate(probe, files, name, expected):
    context = files.client_context()
    context.check_hostname = False
    with connect(probe, context=context, name=name) as connection:
        assert connection.getpeercert(binary_form=True) == der_of(files.folder / f"{expected}.pem")


def test_a_client_without_ecdsa_gets_the_name_s_other_certificate(probe, files):
    context = context_for(files, "TLSv1.2")
    context.set_ciphers("ECDHE-RSA-CHACHA20-POLY1305")
    with connect(probe, context=context, name="pay.shop.test") as connection:
        assert connection.getpeercert(binary_form=True) == der_of(files.folder / "exact-rsa.pem")


def test_the_server_s_order_chooses_the_protocol(probe, files):
    context = files.client_context()
    context.set_alpn_protocols(["h2", "resp2", "resp3"])
    with connect(probe, tls.REDIS, context) as connection:
        connection.sendall(redis.encode("ECHO", "!"))
        assert connection.recv(99) == b"$6\r\nresp3!\r\n"
    with connect(probe, tls.ECHO, context) as connection:
        assert connection.selected_alpn_protocol() is None
    with pytest.raises(ssl.SSLError, match=r"(?i)no.application.protocol"):
        connect(probe, context=context)


@pytest.mark.parametrize("version", VERSIONS)
def test_clients_without_a_good_certificate(probe, files, version):
    expired = files.client("late", valid=(-2 * DAY, -DAY))
    stranger = Authority(files.folder / "stranger", "Stranger").client("ada")
    for port, certificate, alert in [
        (tls.REQUIRING, None, "CERTIFICATE_REQUIRED|HANDSHAKE_FAILURE"),
        (tls.REQUIRING, expired, "CERTIFICATE_EXPIRED"),
        (tls.ACCEPTING, stranger, "UNKNOWN_CA"),
    ]:
        context = context_for(files, version, certificate)
        with pytest.raises(ssl.SSLError, match=alert), connect(probe, port, context) as connection:
            connection.recv(1)
    with connect(probe, tls.ACCEPTING, context_for(files, version)) as connection:
        assert session_of(connection).subject == ""


def test_plain_text_is_answered_only_where_it_is_http(probe):
    (response,) = web.parse_responses(web.converse(probe, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", tls.HTTPS))
    assert (response.status, b"https://" in response.body) == (400, True)
    assert web.converse(probe, b"GET / HTTP/1.1\r\n\r\n", tls.ECHO) == b""


def test_a_handshake_times_out_at_any_point(probe, files):
    hello = client_hello(files.client_context())
    for sent in (b"", hello[:3], hello[:100], hello):
        with probe.connect(tls.HASTY) as wire:
            wire.sendall(sent)
            read_until_closed(wire)


def test_mutated_greetings_end_only_their_own_connection(probe, files):
    hello, chance = client_hello(files.client_context()), random.Random(1)
    with connect(probe) as bystander:
        for _ in range(60):
            mutated = bytearray(hello)
            for _ in range(3):
                mutated[chance.randrange(chance.choice([9, 200]))] = chance.randrange(256)
            with probe.connect(tls.HTTPS) as wire:
                wire.sendall(mutated + b"\x17\x03\x03\x00\x20" + chance.randbytes(32) + bytes(19000))
                read_until_closed(wire)
            assert ask(bystander, "/echo", b"still here") == b"still here"


def test_records_may_arrive_in_any_pieces_and_a_forged_one_ends_the_connection(probe, files):
    incoming, outgoing, chance = ssl.MemoryBIO(), ssl.MemoryBIO(), random.Random(2)
    client = files.client_context().wrap_bio(incoming, outgoing, server_hostname="localhost")
    with probe.connect(tls.ECHO) as wire:
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def complete(action):
            while True:
                with contextlib.suppress(ssl.SSLWantReadError):
                    return action()
                while outgoing.pending:
                    wire.sendall(outgoing.read(chance.randint(1, 7)))
                incoming.write(wire.recv(9999) or pytest.fail("closed"))

        complete(client.do_handshake)
        client.write(b"one")
        assert complete(client.read) == b"one"
        for _ in range(500):
            client.write(b"x")
        wire.sendall(outgoing.read())
        echoed = b""
        while echoed != b"x" * 500:
            echoed += complete(client.read)
        client.write(b"two")
        wire.sendall(outgoing.read()[:-4] + b"fake")
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            complete(client.read)


def test_close_notify_is_answered(probe):
    with connect(probe, tls.ECHO) as connection, connection.unwrap() as wire:
        assert wire.recv(1) == b""


@pytest.mark.parametrize("port", [tls.HTTPS, tls.ISOLATED])
def test_large_and_streamed_bodies(probe, port):
    body = random.Random(port).randbytes(1_500_000)
    with connect(probe, port) as connection:
        assert ask(connection, "/echo", body) == body
        assert ask(connection, "/stream?pieces=200") == b"".join(bytes([n]) * 10000 for n in range(1, 201))


def test_handlers_that_wait_move_connections_between_threads(probe):
    def converse(number):
        with connect(probe) as connection:
            return [ask(connection, f"/echo?wait={wait}", b"%d" % number) for wait in (30, 0, number)]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(converse, range(12))) == [[b"%d" % number] * 3 for number in range(12)]


def test_copies_share_no_random_number_and_know_their_client(probe, files):
    drawn = []
    with connect(probe, tls.ISOLATED, files.client_context(files.ada)) as connection:
        assert session_of(connection).names == "ada.test"
        drawn += [ask(connection, "/random?count=16", b"").decode() for _ in range(6)]
    for _ in range(6):
        drawn.append(call(probe, "random", count=16))
        with connect(probe, tls.LOTTERY) as connection:
            connection.sendall(b"?")
            drawn.append(web.read_to_end(connection).decode().removeprefix("TLSv1.3 "))
    assert {len(number) for number in drawn} == {32}
    assert len(set(drawn)) == len(drawn)


def test_idle_connections_are_cheap_and_leave_nothing(probe, files):
    def heap():
        return int(web.fetch(probe, "/memory", port=tls.HTTP).body.split()[0])

    context, before = files.client_context(), heap()
    with contextlib.ExitStack() as stack:
        for _ in range(60):
            ask(stack.enter_context(connect(probe, context=context)), "/healthz")
        assert heap() - before < 60 * 20_000
    wait_until(lambda: heap() - before < 30_000)


# Files


def load(probe, certificate, key):
    folder = probe.files.folder
    for name, content in (("a é.pem", certificate), ("a é.key", key)):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return call(probe, "load", certificate="/tls/a é.pem", key="/tls/a é.key").removeprefix("ETlsError: /tls/a é.")


def test_bad_files_are_named(probe, files):
    chain, key = (path.read_text() for path in files.issuer.server())
    own, issuer = re.findall(r"-----BEGIN.*?END CERTIFICATE-----\n", chain, re.S)
    encrypt = ["openssl", "pkey", "-aes128", "-passout", "pass:secret"]

    def texts(certificate):
        return [path.read_text() for path in certificate]

    for certificate, its_key, complaint in [
        (chain, files.ada.key.read_text(), r"key is not the key of certificate 1 \(CN=localhost,O=Anoa\) in /tls/a"),
        (chain, subprocess.check_output(encrypt, input=key, text=True), "key is encrypted"),
        (chain, subprocess.check_output([*encrypt, "-traditional"], input=key, text=True), "key is encrypted"),
        (chain, key[:100], "key holds a private key that is damaged"),
        (chain, chain, "key holds no private key"),
        (key, chain, "pem holds no certificate in PEM"),
        ("", key, "pem holds no certificate in PEM"),
        (ssl.PEM_cert_to_DER_cert(own), key, "pem holds no certificate in PEM"),
        (chain[:-90], key, "pem is damaged or cut short after 1 certificates"),
        (own + issuer.replace("MII", "AII", 1), key, "pem is damaged in certificate 2"),
        (issuer + own, key, "pem is in the wrong order: the key belongs to certificate 2"),
        (own + files.root.read_text() + issuer, key, "pem is no chain: .* not by certificate 2 .CN=Test Root"),
        (*texts(files.expired()), r"pem has expired: certificate 1 .* ended at 20\d\d-"),
        (*texts(files.server(valid=(DAY, 2 * DAY))), "pem is not valid yet"),
        (*texts(files.server(kind="weak")), "pem is too weak.*key too small"),
    ]:
        assert re.match(complaint, load(probe, certificate, its_key))
    assert "/tls/none does not exist" in call(probe, "load", certificate="/tls/none", key="/tls/server.key")
    assert "/tls is a folder" in call(probe, "load", certificate="/tls", key="/tls/server.key")
    (files.folder / "live.pem").symlink_to("../archive/1.pem")
    assert "is a link to ../archive/1.pem, which" in call(probe, "load", certificate="/tls/live.pem", key="/tls")
    outcome = call(probe, "load", certificate="/tls/server.pem", key="/tls/server.key", clients="/tls/server.pem")
    assert re.search("server.pem holds no root, .* has issued CN=Test Intermediate", outcome)


def test_files_as_people_save_them(probe, files):
    chain, key = (path.read_text() for path in files.issuer.server())
    for save in [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").strip(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("-----BEGIN", "\ufeff-----BEGIN"),
        lambda text: text.replace("-----\n-----", "----------"),
        lambda text: "Für den Laden\n\n  " + text.replace("\n", " \n\t"),
        lambda _: key + chain,
    ]:
        assert load(probe, save(chain), save(key)) == "loaded"


def test_mutated_files_are_taken_or_named(probe, files):
    chance, good = random.Random(3), [path.read_bytes() for path in files.issuer.server()]
    for _ in range(16):
        texts = [bytearray(text) for text in good]
        spoiled = chance.choice(texts)
        place = chance.randrange(len(spoiled))
        spoiled[place : place + chance.randrange(3)] = chance.choice([b"A", b"\n", b"\0", b"\xff", b"-----", b""])
        assert re.match("loaded|pem |key ", load(probe, *texts))


def test_a_renewal_is_taken_only_when_it_is_whole(probe, files):
    def shown():
        with connect(probe, tls.RENEWED) as connection:
            return connection.getpeercert(binary_form=True)

    former, renewed = shown(), files.issuer.server()
    with connect(probe, tls.RENEWED) as earlier:
        (files.folder / "renewed.pem").write_text(renewed.path.read_text())
        probe.wait_for_output("tls: kept the former /tls/renewed.pem: /tls/renewed.key is not the key of")
        assert shown() == former
        files.install("renewed", renewed)
        probe.wait_for_output("tls: took the renewed /tls/renewed.pem\n")
        assert shown() == der_of(renewed.path)
        assert ask(earlier, "/healthz") == b"ok"
    # As Kubernetes does it: the files are links through a link to a folder, and that one is exchanged.
    for version in ("..1", "..2"):
        renewed = files.issuer.server()
        (files.folder / version).mkdir()
        files.install(f"{version}/renewed", renewed)
        links = {"..data": version} | {name: f"..data/{name}" for name in ("renewed.pem", "renewed.key")}
        for name in links if version == "..1" else ["..data"]:
            (files.folder / "..new").symlink_to(links[name])
            (files.folder / "..new").rename(files.folder / name)
        wait_until(lambda renewed=renewed: shown() == der_of(renewed.path))


# Clients


def test_every_client_refuses_a_bad_certificate_with_its_reason(probe, files):
    stranger = Authority(files.folder / "stranger", "Test Root")
    for certificate, host, reason in [
        (files.expired(), HOST_ADDRESS, "certificate has expired"),
        (files.self_signed(), HOST_ADDRESS, "self-signed certificate"),
        (files.wrongly_named(), "host.test", "hostname mismatch"),
        (files.wrongly_named(), HOST_ADDRESS, "IP address mismatch"),
        (stranger.server(), HOST_ADDRESS, "unable to get local issuer certificate"),
        (files.client("host.test", "host.test"), "host.test", "(unsupported|unsuitable) certificate purpose"),
    ]:
        with https_server(probe, certificate) as port:
            for route, mode in [("fetch", ""), ("fetch", "own"), ("fetch", "watch"), ("connect", ""), ("redis", "")]:
                outcome = call(probe, route, host=host, port=port, mode=mode)
                assert re.fullmatch(rf"E\w+Error: .* {host}:{port}: the certificate is refused: {reason}", outcome)


@pytest.mark.parametrize(("host", "announced"), [("host.test", "host.test"), (HOST_ADDRESS, None)])
def test_clients_accept_a_good_chain(probe, files, host, announced):
    names = []
    with https_server(probe, files.issuer.server("host.test", HOST_ADDRESS), names) as port:
        assert call(probe, "fetch", host=host, port=port) == "hello"
        assert call(probe, "fetch", host=host, port=port, through=tls.ISOLATED) == "hello"
        assert re.fullmatch(r"CN=host.test,O=Anoa HTTP.*hello", call(probe, "connect", host=host, port=port), re.S)
        assert "the program has refused" in call(probe, "fetch", host=host, port=port, mode="refuse")
    assert names == [announced] * 4


def test_a_program_may_choose_whom_to_believe(probe, files):
    other = Authority(files.folder / "other", "Other Root")
    with https_server(probe, other.server()) as port:

        def fetch(mode="", host=HOST_ADDRESS):
            return call(probe, "fetch", host=host, port=port, mode=mode)

        assert "unable to get local issuer" in fetch()
        assert (fetch("allow"), fetch("/tls/other/0.pem")) == ("hello", "hello")
        assert "hostname mismatch" in fetch("/tls/other/0.pem", "host.test")
        assert "CertificateData cannot be used" in fetch("/tls/none")
        assert "holds no certificate" in call(probe, "trust", roots="/tls/server.key")
        assert (call(probe, "trust", roots="/tls/other/0.pem"), fetch()) == ("trusted", "hello")


def test_a_server_that_is_silent_or_speaks_no_tls(probe):
    with probe.entered(), socket.create_server((HOST_ADDRESS, 0)) as silent:
        for route in ("fetch", "connect"):
            outcome = call(probe, route, host=HOST_ADDRESS, port=silent.getsockname()[1], timeout=500)
            assert outcome.endswith("timed out")
    for route in ("fetch", "connect", "redis"):
        assert call(probe, route, host="127.0.0.1", port=tls.HTTP).endswith("the peer does not speak TLS")


def test_an_alert_or_a_timeout_is_no_empty_answer(probe, files):
    """In TLS 1.3 a client hears only after its handshake that the server has refused it."""
    outcome = call(probe, "fetch", host="localhost", port=tls.REQUIRING)
    assert re.fullmatch("ESSLSocketError: Cannot read from localhost:444: .* alert certificate required", outcome)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files.server())
    with probe.entered(), socket.create_server((HOST_ADDRESS, 0)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(30)
        where = {"host": HOST_ADDRESS, "port": server.getsockname()[1]}
        outcome = pool.submit(call, probe, "fetch", timeout=2000, **where)
        with context.wrap_socket(server.accept()[0], server_side=True):
            assert outcome.result().startswith("EHTTPClient: Error reading")
        context.verify_mode = ssl.CERT_REQUIRED
        outcome = pool.submit(call, probe, "connect", **where)
        with context.wrap_socket(server.accept()[0], server_side=True, do_handshake_on_connect=False) as refusing:
            with pytest.raises(ssl.SSLCertVerificationError):
                refusing.do_handshake()
            assert outcome.result() == "reset"


def test_rediss_reaches_a_server_that_wants_a_certificate(probe, files, tmp_path):
    own, value = files.server(), "x" * 300_000
    flags = ["--bind", HOST_ADDRESS, "--protected-mode", "no", "--tls-port", "6380", "--tls-ca-cert-file", files.root]
    with (
        probe.entered(),
        redis.redis_server(tmp_path, 0, *flags, "--tls-cert-file", own.path, "--tls-key-file", own.key),
    ):
        answer = call(probe, "redis", value, host=HOST_ADDRESS, port=6380)
    assert answer.startswith(value)
    first, second = answer.removeprefix(value).split()
    assert first == second, "the connection is kept"


# Anoa.Crypto


def test_digests_are_hashlib_s(probe):
    chance, kinds = random.Random(4), ("sha256", "sha384", "sha512")
    sizes = [(0, 0), (0, 1), (20, 0), (64, 55), (65, 56), (129, 128), (300, 100_000)]
    pairs = [(chance.randbytes(key), chance.randbytes(data)) for key, data in sizes]
    for key, data in [*pairs, (b"abc", b"abc"), (b"abc", b"abd"), (b"abc", b"abc\0")]:
        digests = [hashlib.new(kind, data).digest() for kind in kinds] + [hmac.digest(key, data, k) for k in kinds]
        assert call(probe, "digest", data, key=key) == f"{b''.join(digests).hex()} {key == data}"


def test_random_bytes_fill_their_string(probe):
    assert len(set(bytes.fromhex(call(probe, "random", count=100_000))[-9000:])) == 256
    assert call(probe, "random", count=0) == ""
    assert call(probe, "random", count=-1) == "ECryptoError: There cannot be -1 random bytes"


def phc(log_n, r, p, salt, key):
    salt, key = (base64.b64encode(part).decode().rstrip("=") for part in (salt, key))
    return f"$scrypt$ln={log_n},r={r},p={p}${salt}${key}"


def test_passwords_are_hashed_by_scrypt(probe):
    password = "pä\0ss".encode()
    usual, cheap = call(probe, "password", password), call(probe, "password", password, cost=1)
    salts = [base64.b64decode(text.split("$")[3] + "==") for text in (usual, cheap)]
    assert salts[0] != salts[1]
    for text, salt, p in zip((usual, cheap), salts, (10, 1), strict=True):
        assert text == phc(13, 8, p, salt, hashlib.scrypt(password, salt=salt, n=8192, r=8, p=p, dklen=32))
    assert call(probe, "password", password, hash=cheap + "  ") == "True"
    assert call(probe, "password", password[:3], hash=cheap) == "False"


def test_a_password_shares_its_core_and_only_so_many_wait(probe):
    tiny = phc(4, 1, 1, b"salt", bytes(16))
    with contextlib.ExitStack() as stack:
        on_one_core = []
        while len(on_one_core) < 68:
            connection = stack.enter_context(probe.connect(tls.HTTP))
            if session_of(connection).core == "0":
                on_one_core.append(connection)
        hashing, other, *waiting = on_one_core
        hashing.sendall(b"POST /password HTTP/1.0\r\n\r\n")
        for _ in range(5):
            assert ask(other, "/healthz") == b"ok"
        for connection in waiting:
            connection.sendall(f"POST /password?hash={tiny} HTTP/1.0\r\n\r\n".encode())
        assert ask(other, "/healthz") == b"ok"
        assert select.select([hashing], [], [], 0)[0] == []
        statuses = [web.read_to_end(connection).split()[1] for connection in [hashing, *waiting]]
    assert sorted(statuses) == [b"200"] * 65 + [b"503"] * 2


def test_a_stored_hash_says_its_cost_within_limits(probe):
    key = hashlib.scrypt(b"", salt=b"salt", n=16, r=1, p=1)
    good = phc(4, 1, 1, b"salt", key)
    assert call(probe, "password", hash=good) == "True"
    assert "cut short" in call(probe, "password", hash=phc(4, 1, 1, b"salt", key[:3]))
    assert "beyond the limits" in call(probe, "password", hash=phc(24, 8, 1, b"salt", key))
    assert "must be from 1 to 256" in call(probe, "password", cost=0)
    assert web.fetch(probe, "/password?hash=" + phc(20, 8, 1, b"a", bytes(30)), "POST", port=tls.HTTP).status == 503
    chance = random.Random(5)
    for _ in range(150):
        place = chance.randrange(len(good))
        text = good[:place] + chance.choice("$=,-0A!é") + good[place + chance.randrange(3) :]
        assert re.match(
            "ECryptoError: Bad" + ("|True" if text == good else "|False"), call(probe, "password", hash=text)
        )
