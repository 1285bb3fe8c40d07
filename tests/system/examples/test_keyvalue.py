"""examples/KeyValue, with real clients and beside a real Redis."""

import random
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import redis as redis_py

from harness import boot, free_port, wait_until
from harness.mutation import mutate
from harness.redis import Client, encode, redis_server


@pytest.fixture(scope="module", params=[1, 2], ids=["1 core", "2 cores"])
def guest(request):
    flags = ["--debug"] if request.param == 2 else []
    with boot("KeyValue", *flags, ports=[6379], cores=request.param, memory="32M") as guest:
        yield guest


@pytest.fixture
def client(guest):
    with Client(guest.address) as client:
        assert client.call("FLUSHALL") == "+OK"
        yield client


def run_tool(guest, tool, *words):
    host, port = guest.address
    return subprocess.run([tool, "-h", host, "-p", str(port), *words], capture_output=True, text=True, timeout=120)


def random_command(generator):
    def key():
        return generator.choice([b"", b"a", b"b", b"A", b"\0\r\n", b"a long key, first", b"a long key, second"])

    def value():
        return generator.choice([b"", b"7", b"-1", b"007", b"text", b"\xff" * 300, 2**63 - 1, -(2**63)])

    def score():
        return generator.choice([0, 1, -2, 2.5, "inf", "-inf", "nan", "x", ""])

    def options():
        return generator.choices(
            ["nx", "XX", "GET", "KeepTtl", "EX 1000000", "PX 0", "what"], k=generator.randint(0, 2)
        )

    shapes = {
        "GET GETDEL INCR DECR STRLEN TYPE PERSIST ECHO PING": lambda: [key()],
        "MGET DEL UNLINK EXISTS": lambda: [key() for _ in range(generator.randint(0, 3))],
        "SET set": lambda: [key(), value(), *" ".join(dict.fromkeys(options())).split()],
        "SETNX GETSET": lambda: [key(), value()],
        "INCRBY DECRBY": lambda: [key(), generator.choice([1, -5, 2**63 - 1, "x"])],
        "MSET": lambda: [key(), value(), key(), value()][: generator.randint(1, 4)],
        "EXPIRE PEXPIRE": lambda: [key(), generator.choice([10**7, 0, -1, "x", 2**63 - 1])],
        "SETEX PSETEX": lambda: [key(), generator.choice([10**7, 0, "1.5"]), value()],
        "DBSIZE PING": list,
        "LPUSH RPUSH SADD SREM HDEL ZREM": lambda: [key(), *(key() for _ in range(generator.randint(0, 4)))],
        "LPOP RPOP LLEN SCARD HLEN ZCARD ZPOPMIN": lambda: [key()],
        "HSET": lambda: [key(), key(), value(), key(), value()][: generator.randint(2, 5)],
        "ZADD": lambda: [key(), score(), key(), score(), key()],
        "HGET ZSCORE": lambda: [key(), key()],
        "LRANGE ZRANGE": lambda: [key(), *generator.choices([0, 1, 3, -1, -2, 99, -99, "x"], k=2)],
    }
    names, arguments = generator.choice(list(shapes.items()))
    return [generator.choice(names.split()), *arguments()]


def test_a_random_pipeline_is_answered_as_redis_answers_it(client, tmp_path):
    generator = random.Random(1)
    commands = [random_command(generator) for _ in range(10000)]
    commands = [words for words in commands if not {"EX", "PX"} <= set(words)]
    port = free_port()
    with redis_server(tmp_path, port), Client(("127.0.0.1", port)) as redis:
        expected = redis.pipeline(commands)
    assert list(zip(commands, client.pipeline(commands), strict=True)) == list(zip(commands, expected, strict=True))


def random_transaction(generator):
    """Mostly well formed, with now and then a command that is out of place."""
    odd = [["MULTI"], ["EXEC"], ["DISCARD"], ["EXEC", "x"], ["MULTI", "x"], ["DISCARD", "x"], ["WATCH"], ["UNWATCH"]]
    odd += [["PING", "a", "b"], ["GET"], ["CLIENT", "GETNAME"], ["CLIENT", "SETNAME", generator.choice(["", "a", " "])]]
    commands = [["MULTI"], *(random_command(generator) for _ in range(generator.randint(0, 6)))]
    commands += [["DISCARD" if generator.random() < 0.1 else "EXEC"], random_command(generator)]
    if generator.random() < 0.4:
        commands.insert(generator.randint(0, len(commands)), generator.choice(odd))
    return [words for words in commands if not {"EX", "PX"} <= set(words)]


@pytest.mark.parametrize("protocol", [2, 3])
def test_random_transactions_are_answered_as_redis_answers_them(protocol, client, tmp_path):
    generator = random.Random(protocol)
    commands = [words for _ in range(800) for words in random_transaction(generator)]
    commands += [["DISCARD"], ["MULTI"], ["WATCH", "a"], ["SADD", "s", 1, 2], ["HSET", "h", 1, 2], ["EXEC"]]
    commands += [["HGETALL", "h"], ["SREM", "s", 1], ["SMEMBERS", "s"], ["CONFIG", "GET", "save"]]
    port = free_port()
    with redis_server(tmp_path, port), Client(("127.0.0.1", port)) as redis:
        expected = redis.pipeline([["HELLO", protocol], *commands])[1:]
    replies = client.pipeline([["HELLO", protocol], *commands])[1:]
    assert [each for each in zip(commands, replies, expected, strict=True) if each[1] != each[2]] == []


def test_hello_is_answered_as_redis_answers_it(client, tmp_path):
    def converse(server):
        replies = server.pipeline([line.split(" ") for line in lines])
        return re.sub(r"(b'(version|id)'[:,] )[^,]+", r"\1", repr(replies))

    lines = ["HELLO", "HELLO 4", "HELLO 1", "HELLO x", "HELLO 3 what", "HELLO 3 SETNAME", "HELLO 3 SETNAME é"]
    lines += ["HELLO 3 AUTH bob x", "HELLO 3 AUTH default", "GET a", "hello 3 auth default x setname me", "HELLO"]
    lines += ["CLIENT GETNAME", "MULTI", "GET a", "HELLO 2", "GET a", "EXEC", "GET a"]
    port = free_port()
    with redis_server(tmp_path, port), Client(("127.0.0.1", port)) as redis:
        assert converse(client) == converse(redis)
    assert client.call("HELLO", 3)[b"id"] == client.call("CLIENT", "ID")
    assert "longer than 1024" in client.call("CLIENT", "SETNAME", "x" * 1025)
    for score in [0.1, 0.1 + 0.2, -1e300, 5e-324, 2.0**63, 1e-7]:
        assert client.pipeline([("ZADD", "z", score, "m"), ("ZSCORE", "z", "m")])[1] == score


@pytest.mark.parametrize("options", [{}, {"protocol": 2}, {"protocol": 3, "client_name": "me"}], ids=str)
def test_redis_py(options, guest, client):
    with redis_py.Redis(*guest.address, **options) as redis:
        pipeline = redis.pipeline().set("a", 1).incr("a").get("none").hset("h", "k", "v").hgetall("h")
        pipeline.sadd("s", "x").smembers("s").zadd("z", {"m": 1.5}).zscore("z", "m")
        assert pipeline.execute() == [True, 2, None, 1, {b"k": b"v"}, 1, {b"x"}, 1, 1.5]
        with pytest.raises(redis_py.ResponseError, match="unknown command"):
            redis.pipeline().incr("a").execute_command("NOTHING").incr("a").execute()
        with pytest.raises(redis_py.ResponseError, match="WATCH is not supported"):
            redis.transaction(lambda watching: watching.incr("a"), "a")
        assert redis.get("a") == b"2"
        assert redis.client_getname() == (b"me" if "client_name" in options else None)
        assert redis.info()["redis_mode"] == "standalone"


def test_nobody_sees_half_of_a_transaction(guest, client):
    keys, done = [f"key{index}" for index in range(16)], threading.Event()

    def write():
        with Client(guest.address) as own:
            for _ in range(10):
                replies = own.pipeline([("MULTI",), *(("INCR", key) for key in keys), ("EXEC",)] * 10)
                assert all(len(set(reply)) == 1 for reply in replies if isinstance(reply, list))

    def read():
        with Client(guest.address) as own:
            while not done.is_set():
                assert len(set(own.call("MGET", *keys))) == 1

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read) for _ in range(4)]
        writers = wait([pool.submit(write) for _ in range(4)]).done
        done.set()
    assert [task.result() for task in [*writers, *readers]] == [None] * 8
    assert client.call("MGET", *keys) == [b"400"] * len(keys)


def test_no_key_expires_within_a_transaction(client):
    slow = [("LRANGE", "list", 0, -1)] * 20
    client.call("RPUSH", "list", *range(1000))
    replies = client.pipeline([("MULTI",), ("SET", "brief", "x", "PX", 1), *slow, ("PTTL", "brief"), ("EXEC",)])
    assert replies[-1][-1] == 1


@pytest.mark.parametrize("ending", [b"", b"QUIT\r\nEXEC\r\n", b"*x\r\nEXEC\r\n"])
def test_a_transaction_that_is_left_changes_nothing(ending, guest, client):
    with Client(guest.address) as other:
        assert [other.call("MULTI"), other.call("SET", "a", 1)] == ["+OK", "+QUEUED"]
        other.socket.sendall(ending)
        other.socket.shutdown(socket.SHUT_WR)
        other.stream.read()
    assert client.call("DBSIZE") == 0


def test_transactions_share_an_eighth_of_the_memory(guest, client):
    def outcome(megabytes):
        return client.pipeline([("MULTI",), *[("SET", "a", b"x" * 100_000)] * (10 * megabytes), ("EXEC",)])

    replies = outcome(5)
    assert replies.count("-OOM command not allowed: the memory for transactions is full") == 1
    assert replies[-1].startswith("-EXECABORT") and client.call("DBSIZE") == 0
    with Client(guest.address) as other:
        assert other.pipeline([("MULTI",), ("SET", "b", b"x" * 2_500_000)]) == ["+OK", "+QUEUED"]
        assert outcome(2)[-1].startswith("-EXECABORT")
        assert client.pipeline([("MULTI",), ("INCR", "n"), ("EXEC",)])[-1] == [1]
    wait_until(lambda: outcome(2)[-1] == ["+OK"] * 20)


def test_redis_cli_and_redis_benchmark(guest, client):
    assert run_tool(guest, "redis-cli", "set", "grüße", "hello world").stdout == "OK\n"
    assert run_tool(guest, "redis-cli", "get", "grüße").stdout == "hello world\n"
    assert "unknown command 'nothing'" in run_tool(guest, "redis-cli", "nothing").stdout
    result = run_tool(guest, "redis-benchmark", "-n", "800", "-P", "16", "--csv")
    assert (result.returncode, result.stderr, len(result.stdout.splitlines())) == (0, "", 21)
    assert int(client.call("GET", "counter:__rand_int__")) >= 800


def test_collections_give_their_memory_back(client):
    empty = client.call("INFO")
    names = [b"%d" % index for index in range(300)]
    client.pipeline([("SADD", "set", *names), ("HSET", "hash", "a", 1, "b", 2), ("ZADD", "scores", "1e99999", "far")])
    assert sorted(client.call("SMEMBERS", "set")) == sorted(names)
    assert client.call("HGETALL", "hash") == [b"a", b"1", b"b", b"2"]
    assert sorted(client.pipeline([("SPOP", "set")] * 300)) == sorted(names)
    replies = client.pipeline([("RPUSH", "list", b"x" * 50000)] * 360)
    assert replies[-1] == "-OOM command not allowed: the memory for keys is full"
    client.pipeline([("SET", "list", "text"), ("DEL", "list", "hash", "scores")])
    assert client.pipeline([("DBSIZE",), ("INFO",)]) == [0, empty]


def test_keys_expire_whether_asked_for_or_not(client):
    client.pipeline([("SET", f"brief{index}", "x", "PX", 50) for index in range(3000)])
    client.pipeline([("SET", "lasting", "x", "EX", 1000), ("SET", "kept", "x", "PX", 50), ("SET", "kept", "y")])
    wait_until(lambda: client.call("DBSIZE") == 2)
    assert 900 < client.call("TTL", "lasting") <= 1000
    assert client.pipeline([("TTL", "kept"), ("PTTL", "brief1"), ("GET", "brief1")]) == [-1, -2, None]


def test_no_increment_is_lost(guest, client):
    keys = [f"counter{index}" for index in range(10)]

    def work(_):
        with Client(guest.address) as own:
            for _ in range(20):
                own.pipeline([("INCR", key) for key in keys])

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(work, range(10)))
    assert client.call("MGET", *keys) == [b"200"] * 10


def test_replies_larger_than_the_guest(guest, client):
    value = random.Random(1).randbytes(2 << 20)
    assert client.call("SET", "large", value) == "+OK"
    client.socket.sendall(encode("MGET", *["large"] * 20))
    with Client(guest.address) as other:
        assert other.call("SET", "large", "changed meanwhile") == "+OK"
    assert set(client.read()) <= {value, b"changed meanwhile"}


@pytest.mark.parametrize("size", [4100, 50000])
def test_a_full_memory_is_an_error_that_passes(size, guest, client):
    count = (18 << 20) // size
    replies = client.pipeline([("SET", index, b"x" * size) for index in range(count)])
    assert set(replies) == {"+OK", "-OOM command not allowed: the memory for keys is full"}
    assert replies.count("+OK") > count // 2
    with Client(guest.address) as newcomer:
        assert newcomer.pipeline([("STRLEN", 0), ("FLUSHALL",), ("SET", count, b"x" * size)]) == [size, "+OK", "+OK"]


@pytest.mark.parametrize(
    ("data", "answer"),
    [
        (b"PING\r\n*1\r\n$99999999\r\n", b"+PONG\r\n-ERR Protocol error: the request is too large\r\n"),
        (encode("a\r\n+OK") + b"QUIT\r\nSET late 1\r\n", b"-ERR unknown command 'a  +OK'\r\n+OK\r\n"),
    ],
)
def test_the_connection_ends_after(data, answer, guest, client):
    client.socket.sendall(data)
    assert client.stream.read() == answer
    assert run_tool(guest, "redis-cli", "dbsize").stdout == "0\n"


def test_damaged_requests_harm_nobody_else(guest, client):
    generator = random.Random(3)
    samples = [encode(*random_command(generator)) for _ in range(50)]
    for _ in range(100):
        with Client(guest.address) as damaged:
            damaged.socket.sendall(b"".join(mutate(generator, samples) for _ in range(3)))
            damaged.socket.shutdown(socket.SHUT_WR)
            damaged.stream.read()
    assert client.call("PING") == "+PONG"
    assert guest.errors == ""


def test_a_client_may_send_everything_before_it_reads_and_a_stop_is_clean():
    with boot("KeyValue", ports=[6379], cores=2, memory="256M") as guest, Client(guest.address) as client:
        commands = [("ECHO", b"e" * 10000)] * 2000
        assert client.pipeline(commands) == [b"e" * 10000] * 2000
        assert client.call("SET", "key", "value", "EX", 100) == "+OK"
        assert guest.stop() == 0


def test_a_malformed_flush_keeps_the_keys(client):
    client.call("SET", "kept", "1")
    assert client.call("FLUSHALL", "x") == "-ERR syntax error"
    assert client.call("EXISTS", "kept") == 1
    assert client.call("FLUSHDB", "ASYNC") == "+OK"
