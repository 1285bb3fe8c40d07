"""Work on a large body holds up no other client, and lets no other handler into the one that reads it.

The header X-Turns says how often another thread ran between the start of the middleware and its end.
"""

import concurrent.futures
import json

import pytest

from harness import boot
from harness.web import fetch

MIB = 1 << 20
USERS = [{"id": number, "name": f"user {number}", "score": number / 8} for number in range(4000)]
BODY = json.dumps(USERS)
PREPARED = [{"id": number, "share": number / 8} for number in range(1, 1501)]


@pytest.fixture(scope="module")
def guest():
    with boot("large_bodies.pas", memory="64M") as machine:
        yield machine


def post(guest, target, body=None):
    return fetch(guest, target, "POST", body)


def post_in_slices(guest, target, body=None):
    """The response. Work in one piece would leave the other thread one long wait, and slices leave it many."""
    fetch(guest, "/long-waits")
    response = post(guest, target, body)
    assert int(fetch(guest, "/long-waits").body) >= 5
    return response


def test_json_is_parsed_before_the_handler_and_in_slices(guest):
    response = post_in_slices(guest, "/count", BODY)
    assert (response.body, response.headers["X-Turns"]) == (b"4000", "0")
    response = post_in_slices(guest, "/count", BODY + "]")
    assert (response.status, response.body[:31]) == (400, b"The body is not acceptable JSON")


def test_every_value_of_a_large_form(guest):
    form = "&".join(f"k{number}=%41" for number in range(1, 30_001))
    response = post_in_slices(guest, "/form?count=30000", form)
    assert (response.body, response.headers["X-Turns"]) == (b"30000", "0")
    assert fetch(guest, "/form?count=1", "POST", form, {"Content-Type": "text/plain"}).status == 415


def test_every_value_of_a_query_the_headers_and_the_cookies(guest):
    numbers = range(1, 91)
    query = "&".join(f"k{number}=+query+{number}" for number in numbers)
    headers = {f"K{number}": f"header {number}" for number in numbers}
    for mark in "ab":
        headers["Cookie"] = "; ".join(f"k{number}=%20{mark}" for number in numbers)
        expected = "".join(f"header {number} query {number} {mark}," for number in numbers)
        assert fetch(guest, f"/values?{query}", headers=headers).body.decode() == expected


def test_a_route_that_ignores_json_has_it_parsed_once(guest):
    def has_tree(target, body=BODY):
        return int(post(guest, target, body).body) > MIB

    assert [has_tree("/weigh/1") for _ in range(3)] == [True, False, False]
    assert [has_tree("/weigh/1?read=1"), has_tree("/weigh/1"), has_tree("/weigh/1")] == [True, True, True]
    # Neither a refusal nor a body of another kind says what the route does with JSON.
    assert [has_tree("/weigh/2?status=401"), has_tree("/weigh/2", "x" * 20_000), has_tree("/weigh/2")] == [1, 0, 1]
    assert post(guest, "/weigh/3", "[" + "{}," * 200_000 + "0]").status == 200


def test_a_response_may_borrow_from_a_large_request_that_then_changes(guest):
    assert json.loads(post_in_slices(guest, "/echo", BODY).body) == USERS
    assert json.loads(post(guest, "/wrap", BODY).body) == {"first": USERS[0]}


def test_a_large_value_is_written_after_the_handler_as_it_was_sent(guest):
    def send(query, body=None):
        post(guest, f"/prepare/{len(PREPARED)}")
        response = post(guest, f"/prepared?{query}", body)
        return response.status, response.body, response.headers["X-Turns"]

    text = json.dumps(PREPARED, separators=(",", ":")).replace(".0}", "}").encode()
    assert send("") == (200, text, "0")
    assert send("then=clear", '[{"borrowed":[1]}]') == (200, text[:-1] + b',{"borrowed":[1]}]', "0")
    assert send("then=send") == (200, b"instead", "0")
    assert send("then=json") == (200, b"[1]", "0")
    assert send("then=raise")[:2] == (409, b"instead")
    assert send("then=write&streamed=1")[:2] == (200, text + b" and more")
    assert send("then=json&streamed=1")[:2] == (200, text + b"[1]")
    assert send("then=free")[0] == 500
    guest.wait_for_output("SendJson has freed this JSON value")
    post(guest, "/prepare/10000")
    assert len(json.loads(post_in_slices(guest, "/prepared").body)) == 10_000


def test_only_what_can_never_fit_gets_413(guest):
    assert post(guest, "/count", "[" + "{}," * 200_000 + "0]").status == 413
    post(guest, f"/leave-free?bytes={4 * MIB}")
    short = post(guest, "/count", BODY)
    ignored = post(guest, "/weigh/4", BODY)
    post(guest, "/leave-free")
    assert (short.status, short.headers["Retry-After"], ignored.status) == (503, "1", 200)
    assert post(guest, "/count", BODY).status == 200


def test_bodies_that_fit_only_one_after_the_other_take_turns(guest):
    post(guest, f"/leave-free?bytes={8 * MIB}")
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda _: post(guest, "/count", BODY).status, range(3)))
    post(guest, "/leave-free")
    assert statuses == [200] * 3


def test_small_bodies_are_served_while_a_tree_takes_most_of_the_memory(guest):
    post(guest, f"/leave-free?bytes={8 * MIB}")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        large = pool.submit(post, guest, "/count", "[" + "0," * 120_000 + "0]")
        statuses = set()
        while not (large.done() and statuses):
            statuses.add(post(guest, "/count", "[1]").status)
    post(guest, "/leave-free")
    assert (large.result().status, statuses) == (200, {200})


def test_all_memory_comes_back(guest):
    def heap_after_a_round():
        for target, body in [("/wrap", BODY), ("/count", BODY[:-1]), ("/form?count=1", "k1=1&" * 5000)]:
            post(guest, target, body)
        for query in ["then=clear", "then=raise"]:
            post(guest, "/prepare/1000")
            post(guest, f"/prepared?{query}", "[[1]]")
        return int(post(guest, "/weigh/1").body)

    first = heap_after_a_round()
    assert heap_after_a_round() - first < 16_000


def test_many_series_of_metrics(guest):
    assert post(guest, "/series/5000").status == 200
    lines = fetch(guest, "/metrics").body.decode().splitlines()
    assert sum(line.startswith("# TYPE made_") for line in lines) == 100
    assert sum(line.startswith("made_") and line.endswith("} 1") for line in lines) == 5000


def test_an_isolated_request_parses_when_it_is_asked_to_and_in_slices():
    with boot("large_bodies.pas", arguments=["isolated"]) as guest:
        assert int(post(guest, "/weigh/1", BODY).body) < MIB
        assert json.loads(post(guest, "/echo", BODY).body) == USERS
        assert int(post(guest, "/count", BODY).headers["X-Turns"]) >= 5
