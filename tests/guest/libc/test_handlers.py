"""C in a service's handlers, plain and isolated."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import boot, wait_until
from harness.programs import manual_program
from harness.web import fetch


@pytest.fixture(scope="module")
def plain():
    with boot("libc_service.pas", memory="32M") as guest:
        yield guest


@pytest.fixture(scope="module")
def isolated():
    with boot("libc_service.pas", memory="32M", cores=2, arguments=["isolated"]) as guest:
        yield guest


def texts(guest, targets):
    with ThreadPoolExecutor(len(targets)) as pool:
        return list(pool.map(lambda target: fetch(guest, target).body.decode(), targets))


def test_a_call_that_blocks_suspends_only_its_thread(plain):
    with ThreadPoolExecutor(1) as pool:
        answers = pool.submit(texts, plain, ["/wait"] * 30)
        wait_until(lambda: fetch(plain, "/waiting").body == b"30")
        fetch(plain, "/release")
        assert answers.result() == ["0"] * 30


@pytest.mark.parametrize("kind", ["plain", "isolated"])
def test_each_handler_has_its_own_errno(kind, request):
    values = [str(value) for value in range(1000, 1008)]
    assert texts(request.getfixturevalue(kind), [f"/errno/{value}" for value in values]) == values


def test_threads_that_end_leave_nothing(plain):
    first, second = (int(fetch(plain, "/churn").body) for _ in range(2))
    # A page for each of the thousand would be 4 MiB.
    assert first - second < 256 << 10


def test_what_c_has_freed_is_there_for_pascal(plain):
    hoarded = int(fetch(plain, "/hoard").body)
    wait_until(lambda: fetch(plain, f"/allocate/{hoarded * 3 // 4}").status == 200)
    # malloc will take those pages again without asking, so they cannot be promised once more.
    assert fetch(plain, f"/calloc/{hoarded * 3 // 4}").body == b"refused"
    assert fetch(plain, f"/calloc/{hoarded // 8}").body == b"granted"


def test_a_copy_starts_with_pristine_c_and_numbers_of_its_own(isolated):
    assert [fetch(isolated, "/remember").body for _ in range(3)] == [b"+"] * 3
    draws = [word for _ in range(10) for word in fetch(isolated, "/draw").body.split()]
    assert len(set(draws)) == 30


@pytest.mark.parametrize(("how", "status"), [("fault", 500), ("abort", 500), ("wait", 500), ("greed", 503)])
def test_a_failure_in_c_ends_only_the_copy(isolated, how, status):
    assert fetch(isolated, f"/fail/{how}").status == status
    assert fetch(isolated, "/remember").body == b"+"


def test_a_copy_that_ends_on_a_stack_of_c_is_traced_and_leaves_nothing(isolated):
    before = int(fetch(isolated, "/free").body)
    assert {fetch(isolated, "/fail/coroutine").status for _ in range(120)} == {500}
    isolated.wait_for_output("AbortInCoroutine")
    # Two pages for each would be 960 KiB.
    wait_until(lambda: before - int(fetch(isolated, "/free").body) < 480 << 10)


def test_a_copy_gets_an_errno_for_what_it_may_not_do(isolated):
    assert fetch(isolated, "/fail/thread").body == b"11"
    isolated.wait_for_output("A new thread is not possible in an isolated handler")


def test_the_manual_s_program(tmp_path):
    with boot(manual_program("Matcher", tmp_path)) as guest:
        assert [fetch(guest, f"/{name}").body for name in ("notes.txt", "notes.md")] == [b"a text", b"something else"]
