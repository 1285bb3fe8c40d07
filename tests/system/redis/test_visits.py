"""Anoa.Redis and examples/Visits against a real redis-server, in a network namespace of their own."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Namespace, boot, check_guest, run_guest
from harness.redis import Client, redis_server

PORT = 6379


@pytest.fixture
def namespace():
    with Namespace() as namespace, namespace.entered():
        yield namespace


def visit(guest, method, page, token="secret"):
    with guest.entered():
        connection = http.client.HTTPConnection(*guest.address, timeout=60)
        connection.request(method, f"/visits/{page}", headers={"Authorization": f"Bearer {token}"})
    with connection.getresponse() as response:
        body = response.read()
    connection.close()
    return json.loads(body) if response.status == 200 else response.status


@pytest.mark.parametrize("cores", [1, 2])
def test_the_client(cores, namespace, tmp_path):
    with redis_server(tmp_path, PORT, "--requirepass", "p@ss"):
        env = {"REDIS_URL": "redis://:p%40ss@host.docker.internal/3"}
        check_guest("redis_client.pas", net="user", namespace=namespace, cores=cores, env=env)


@pytest.mark.parametrize("cores", [1, 2])
def test_visits_are_counted_across_restarts_of_redis(cores, namespace, tmp_path):
    with boot("Visits", net="user", namespace=namespace, cores=cores, env={"TOKEN": "secret"}) as guest:
        assert [visit(guest, "POST", "home", token) for token in ("", "secre", "secretsecret")] == [401] * 3
        assert visit(guest, "POST", "home") == 503
        for _ in range(2):
            with redis_server(tmp_path, PORT), ThreadPoolExecutor(25) as pool, Client(("127.0.0.1", PORT)) as redis:
                assert visit(guest, "GET", "home") == {"page": "home", "visits": 0}
                counts = pool.map(lambda _: visit(guest, "POST", "home")["visits"], range(100))
                assert sorted(counts) == list(range(1, 101))
                assert visit(guest, "POST", "%C3%A9%0D%0AFLUSHALL") == {"page": "é\r\nFLUSHALL", "visits": 1}
                assert redis.call("GET", "visits:home") == b"100"
        assert "Redis at host.docker.internal:6379: Connection refused" in guest.errors
        assert guest.stop() == 0


def test_visits_needs_a_token():
    guest = run_guest("Visits")
    assert guest.exit_code == 2
    assert "-e TOKEN=" in guest.errors


def test_rediss_names_the_unit_that_it_needs():
    guest = run_guest("Visits", env={"TOKEN": "secret", "REDIS_URL": "rediss://cache"})
    assert "rediss:// needs TLS: add Anoa.Tls" in guest.errors
