"""Anoa.Redis through the life of a real server: blocking, restarts, failovers, and a NAT that forgets."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import GUEST_ADDRESS, HOST_ADDRESS, Namespace, boot, wait_until
from harness.redis import Client, redis_server
from harness.web import fetch

PORT = 6379
CONNECTIONS_PER_CORE = 4
TIMEOUT_SECONDS = 2
PING_AFTER_SECONDS = 1


@pytest.fixture
def namespace():
    with Namespace() as namespace, namespace.entered():
        yield namespace


@contextlib.contextmanager
def server(folder, port=PORT):
    flags = ["--bind", "0.0.0.0", "--protected-mode", "no"]
    with redis_server(folder, port, *flags), Client(("127.0.0.1", port)) as client:
        yield client


def gateway(namespace, timeout=TIMEOUT_SECONDS, **options):
    env = {"REDIS_URL": f"redis://:@{HOST_ADDRESS}:{PORT}/", "TIMEOUT_MS": timeout * 1000}
    return boot("redis_gateway.pas", net="tap", namespace=namespace, env=env, **options)


def call(guest, *commands, core=0):
    return fetch(guest, f"/{core}", "POST", "\n".join(commands)).body.decode().splitlines()


def wait_until_blocked(redis, count):
    wait_until(lambda: b"blocked_clients:%d\r" % count in redis.call("INFO", "clients"), what=f"{count} to block")


def fill_the_pools(guest, redis):
    cores = [0, 1] * CONNECTIONS_PER_CORE
    with ThreadPoolExecutor(len(cores)) as threads:
        calls = [threads.submit(call, guest, "BLPOP fill 0", core=core) for core in cores]
        wait_until_blocked(redis, len(cores))
        redis.call("RPUSH", "fill", *["x"] * len(cores))
    assert [each.result() for each in calls] == [["fill x"]] * len(cores)


def nft(namespace, hook, rule):
    namespace.run("nft", "-f", "-", input=f"table ip test {{ chain rules {{ type {hook}; {rule}; }}; }}")


def test_blocking_commands_outlast_the_timeout(namespace, tmp_path):
    pipelines = {
        ("BLPOP a 0",): ["a job"],
        ("BRPOP b 60", "GET missing"): ["b job", ""],
        ("BRPOPLPUSH c done 0",): ["job"],
        ("BLMOVE d done LEFT LEFT 60.5",): ["job"],
        ("BLMPOP 0 1 e LEFT",): ["e job"],
        ("BZPOPMIN f 0", "BZPOPMAX f 0", "BZMPOP 0 1 f MIN"): ["f x 1", "f z 3", "f y 2"],
        ("XREAD BLOCK 0 STREAMS s $",): ["s 1-1 k v"],
        ("XREADGROUP GROUP g me BLOCK 60000 STREAMS s >",): ["s 1-1 k v"],
    }
    with server(tmp_path) as redis, gateway(namespace, cores=2) as guest, ThreadPoolExecutor(8) as threads:
        redis.call("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
        calls = [threads.submit(call, guest, *each, core=index % 2) for index, each in enumerate(pipelines)]
        wait_until_blocked(redis, len(calls))
        # Waiting for a connection has only the timeout, which by then has passed for the others too.
        assert "no connection came free in time, of the 4" in call(guest, "BLPOP other 0")[0]
        redis.pipeline([("RPUSH", key, "job") for key in "abcde"])
        redis.pipeline([("ZADD", "f", 1, "x", 2, "y", 3, "z"), ("XADD", "s", "1-1", "k", "v")])
        assert [each.result() for each in calls] == list(pipelines.values())
        assert call(guest, "BLPOP empty 1.2", "WAIT 1 1200") == ["", "0"]
        assert call(guest, "BLPOP empty 1e99999") == ["ERR timeout is not a float or out of range"]
        redis.call("CLIENT", "PAUSE", 60000, "WRITE")
        assert call(guest, "MULTI", "BLPOP empty 0", "EXEC")[0].endswith("no answer in time")


def test_a_restart_fails_only_the_call_under_way(namespace, tmp_path):
    with gateway(namespace, 30, cores=2) as guest, ThreadPoolExecutor() as threads:
        with server(tmp_path) as redis:
            fill_the_pools(guest, redis)
            blocked = threads.submit(call, guest, "INCR n", "BLPOP never 0")
            wait_until_blocked(redis, 1)
        assert blocked.result()[0].startswith("failed: ")
        with server(tmp_path):
            assert [call(guest, "INCR n", core=n % 2) for n in range(10)] == [[str(n + 1)] for n in range(10)]


@pytest.mark.parametrize(
    "write",
    [["INCR n"], ["MULTI", "INCR n", "EXEC"], ["EVAL return(redis.call('incr','n')) 0"]],
    ids=lambda w: w[0][:4],
)
def test_a_failover_fails_one_call(write, namespace, tmp_path):
    (tmp_path / "new").mkdir()
    with server(tmp_path) as old, server(tmp_path / "new", PORT + 1) as new, gateway(namespace, 30, cores=2) as guest:
        fill_the_pools(guest, old)
        old.call("REPLICAOF", "127.0.0.1", PORT + 1)
        # Only new connections reach the new primary, as when a name or a service's address moves.
        nft(namespace, "nat hook prerouting priority 0", f"tcp dport {PORT} tcp flags syn redirect to :{PORT + 1}")
        assert "READONLY" in "".join(call(guest, *write))
        assert [call(guest, *write, core=n % 2)[-1] for n in range(10)] == [str(n + 1) for n in range(10)]
        assert new.call("GET", "n") == b"10"
        wait_until(lambda: GUEST_ADDRESS.encode() not in old.call("CLIENT", "LIST"))


def forget_connections(namespace, redis, direction="sport"):
    clients = redis.call("CLIENT", "LIST").decode().split()
    ports = ",".join(word.rpartition(":")[2] for word in clients if word.startswith(f"addr={GUEST_ADDRESS}"))
    hook = {"sport": "input", "dport": "output"}[direction]
    nft(namespace, f"filter hook {hook} priority 0", f"tcp {direction} {{ {ports} }} drop")


def test_connections_forgotten_while_idle_fail_no_call(namespace, tmp_path):
    with server(tmp_path) as redis, gateway(namespace, 30, cores=2) as guest, ThreadPoolExecutor(8) as threads:
        fill_the_pools(guest, redis)
        forget_connections(namespace, redis)
        time.sleep(PING_AFTER_SECONDS + 0.1)
        replies = threads.map(lambda n: call(guest, "INCR n", core=n % 2), range(8))
        assert sorted(replies) == [[str(n + 1)] for n in range(8)]


def test_a_lost_reply_fails_one_call_at_most_which_is_not_repeated(namespace, tmp_path):
    with server(tmp_path) as redis, gateway(namespace, cores=2) as guest:
        fill_the_pools(guest, redis)
        forget_connections(namespace, redis, "dport")
        # On a slow machine the connection is due for a ping, and then this call succeeds too.
        assert call(guest, "INCR n") in ([f"failed: Redis at {HOST_ADDRESS}:{PORT}: no answer in time"], ["1"])
        assert [call(guest, "INCR n", core=n % 2) for n in range(10)] == [[str(n + 2)] for n in range(10)]


def test_an_isolated_handler_leaves_the_program_s_connections_alone(namespace, tmp_path):
    env = {"REDIS_URL": "host.docker.internal", "TIMEOUT_MS": 30000}
    with (
        server(tmp_path) as redis,
        boot("redis_gateway.pas", net="user", namespace=namespace, env=env, arguments=["isolated"]) as guest,
        ThreadPoolExecutor(8) as threads,
    ):
        assert sorted(int(*reply) for reply in threads.map(lambda _: call(guest, "INCR n"), range(20))) == [
            *range(1, 21)
        ]
        wait_until(lambda: redis.call("CLIENT", "LIST").count(b"\n") == 1 + CONNECTIONS_PER_CORE)
        assert guest.errors == ""
