"""examples/Todo: its API, its file, and its page in a browser."""

import concurrent.futures
import contextlib
import http.client
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import boot, run_guest, wait_until
from harness.browser import chromium
from harness.web import ask, client, fetch


def call(guest, method, target, value=None):
    response = fetch(guest, target, method, None if value is None else json.dumps(value))
    is_json = response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(response.body) if is_json else None


@pytest.mark.parametrize("cores", [1, 2])
def test_every_answered_change_survives_a_crash(cores, tmp_path):
    def live(number):
        status, item = call(guest, "POST", "/todos", {"title": f'{number} 😀\n"\0'})
        assert (status, item["title"], item["done"]) == (201, f'{number} 😀\n"\0', False)
        assert call(guest, "PATCH", f"/todos/{item['id']}", {"done": True}) == (200, item | {"done": True})
        if number % 4 == 0:
            return item | {"done": True}
        assert call(guest, "DELETE", f"/todos/{item['id']}") == (204, None)
        return None

    # Leaving the block kills the guest.
    with (
        boot("Todo", "-v", f"{tmp_path}:/data", cores=cores) as guest,
        concurrent.futures.ThreadPoolExecutor(8) as pool,
    ):
        kept = sorted(filter(None, pool.map(live, range(60))), key=lambda item: item["id"])
        assert call(guest, "GET", "/todos") == (200, kept)
    journal = tmp_path / "todos.jsonl"
    assert len(journal.read_bytes().splitlines()) < 165, "the journal was never compacted"
    journal.write_bytes(journal.read_bytes() + b'{"id": 61, "title": "cut sh')
    with boot("Todo", "-v", f"{tmp_path}:/data", cores=cores) as guest:
        assert call(guest, "GET", "/todos") == (200, kept)
        assert call(guest, "GET", f"/todos/{kept[0]['id']}") == (200, kept[0])
        assert call(guest, "POST", "/todos", {"title": "next"})[1]["id"] == 61
        for bad in [{}, [], {"title": " "}, {"title": 1}, {"title": "x" * 1001}, {"title": "x", "done": "yes"}]:
            assert call(guest, "POST", "/todos", bad)[0] == 400
        for method in ["GET", "PATCH", "DELETE"]:
            assert [call(guest, method, f"/todos/{name}", {})[0] for name in ("99", "x")] == [404, 404]


HEADER = '{"version": 1, "lastId": 0}\n'
ITEM = '{"id": 1, "title": "crème", "done": false}'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 2}\n', "not of version 1"),
        (HEADER + '{"id\n', "Line 2 of /data/todos.jsonl"),
        (HEADER + ITEM.replace("è", "e") * 2 + "\n", "not one JSON object"),
        (HEADER + '{"id": 1, "title": "x"}', '"done" as true or false'),
        (HEADER + ITEM, "not in UTF-8"),
        (HEADER + '{"id": 1.5, "deleted": true}', 'a whole number "id"'),
        (HEADER + "x" * 20000 + "\n", "longer than 16384 bytes"),
        ("milk", "not one JSON object"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_file_that_it_cannot_read_is_left_alone(content, message, tmp_path):
    (tmp_path / "todos.jsonl").write_text(content, "latin-1")
    guest = run_guest("Todo", "-v", f"{tmp_path}:/data")
    assert (guest.exit_code, guest.errors.count("\n")) == (1, 1) and message in guest.errors
    assert (tmp_path / "todos.jsonl").read_text("latin-1") == content


@pytest.mark.parametrize("line_break", ["\r\n", "\r"])
def test_a_file_that_an_editor_saved(line_break, tmp_path):
    (tmp_path / "todos.jsonl").write_text(HEADER + "\n" + ITEM.replace("1", "1.0"), "utf-8-sig", newline=line_break)
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert call(guest, "GET", "/todos") == (200, [json.loads(ITEM)])


def test_every_character_that_it_accepts_is_read_again(tmp_path):
    edges = [0, 0x7F, 0x800, 0xD7F0, 0xE000, 0xFDD0, 0xFEF8, 0xFFF0, *range(0x1FFF0, 0x110000, 0x10000)]
    titles = ["<" + "".join(map(chr, range(edge, edge + 16))) + "\u0301>" for edge in edges]
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert {call(guest, "POST", "/todos", {"title": title})[0] for title in titles} == {201}
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert [item["title"] for item in call(guest, "GET", "/todos")[1]] == titles


def test_a_journal_of_the_first_release_opens_whole_and_unchanged(tmp_path):
    released = Path(__file__).parent / "fixtures" / "todos-a3d70b1.jsonl"
    journal = Path(shutil.copy(released, tmp_path / "todos.jsonl"))
    expected = [
        {"id": 1, "title": "oat milk", "done": False},
        {"id": 2, "title": "crème brûlée 😀", "done": True},
        {"id": 3, "title": 'a "quote", a \\ and a /', "done": False},
        {"id": 4, "title": "two\nlines\t{and a tab}\0", "done": False},
        {"id": 6, "title": "bread\u2028", "done": True},
    ]
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert call(guest, "GET", "/todos") == (200, expected)
        assert journal.read_bytes() == released.read_bytes()
        assert call(guest, "POST", "/todos", {"title": "tea"}) == (201, {"id": 8, "title": "tea", "done": False})
    assert [json.loads(line) for line in journal.read_bytes().splitlines()][-1]["title"] == "tea"


def test_a_journal_that_the_first_release_has_rewritten_after_a_rollback(tmp_path):
    """That keeps the members that it does not know, and sorts the lines by id."""
    items = [{"id": number, "title": "x", "done": False} for number in (1, 2)]
    lines = [json.dumps(item | {"turn": 9 - item["id"], "by": 5}) + "\n" for item in items]
    (tmp_path / "todos.jsonl").write_text(HEADER + "".join(lines))
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert call(guest, "GET", "/todos") == (200, items)


def add_until_it_fails(guest, title, added):
    """Gives the failure's status, or None if the guest has gone."""
    with contextlib.suppress(OSError, http.client.HTTPException), client(guest) as connection:
        for number in itertools.count():
            response = ask(connection, "/todos", "POST", json.dumps({"title": f"{number} {title}"}))
            if response.status != 201:
                return response.status
            added.append(json.loads(response.body))


def test_two_guests_share_a_folder_while_one_is_killed_again_and_again(tmp_path):
    def wait_for_more(items):
        count = len(items) + 25
        wait_until(lambda: len(items) >= count, 60)

    flags = ["Todo", "-v", f"{tmp_path}:/data"]
    of_old, of_new, writers = [], [], []
    with concurrent.futures.ThreadPoolExecutor() as pool, boot(*flags) as old:
        writers.append(pool.submit(add_until_it_fails, old, "old", of_old))
        for _ in range(3):
            with boot(*flags, cores=2) as new:
                writers.append(pool.submit(add_until_it_fails, new, "new", of_new))
                wait_for_more(of_new)
                assert call(old, "GET", f"/todos/{(latest := of_new[-1])['id']}") == (200, latest)
            wait_for_more(of_old)
    assert [writer.result() for writer in writers] == [None] * 4
    with boot(*flags) as guest:
        kept = call(guest, "GET", "/todos")[1]
    assert [item for item in of_old + of_new if item not in kept] == []
    assert len(kept) <= len(of_old + of_new) + len(writers), "an item was added twice"


def test_a_guest_follows_the_compactions_of_another(tmp_path):
    flags = ["Todo", "-v", f"{tmp_path}:/data"]
    with boot(*flags) as idle, boot(*flags) as busy:
        item = call(idle, "POST", "/todos", {"title": "first"})[1]
        for number in range(250):
            assert call(busy, "PATCH", "/todos/1", {"title": str(number)})[0] == 200
        assert len((tmp_path / "todos.jsonl").read_bytes().splitlines()) < 110
        item |= {"title": "249", "done": True}
        assert call(idle, "PATCH", "/todos/1", {"done": True}) == (200, item)
        assert call(busy, "GET", "/todos") == (200, [item])
    assert [path.name for path in tmp_path.iterdir()] == ["todos.jsonl"]


def test_a_list_that_fills_its_memory_loads_again(tmp_path):
    added = [{"id": number, "title": "x" * 990, "done": False} for number in range(1, 1301)]
    (tmp_path / "todos.jsonl").write_text(HEADER + "".join(json.dumps(item) + "\n" for item in added))
    with boot("Todo", "-v", f"{tmp_path}:/data", memory="8M") as guest:
        assert add_until_it_fails(guest, "x" * 990, added) == 409
    assert len(added) > 1300
    with boot("Todo", "-v", f"{tmp_path}:/data", memory="8M") as guest:
        assert call(guest, "GET", "/todos") == (200, added)
        assert [call(guest, "DELETE", f"/todos/{number}")[0] for number in (1, 2)] == [204, 204]
        assert call(guest, "POST", "/todos", {"title": "x" * 1000})[0] == 201


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs of 128 KiB in a mount namespace, which ends with the process that holds it."""
    script = 'mount -t tmpfs -o size=128k none "$0" && echo && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"\n"
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def test_a_full_disk_refuses_changes_and_loses_nothing(small_disk):
    flags, added = ["Todo", "-v", f"{small_disk}:/data"], []
    (small_disk / "other").write_bytes(bytes(32 << 10))
    with boot(*flags) as guest:
        assert add_until_it_fails(guest, "x" * 990, added) == 507
    assert shutil.disk_usage(small_disk).free == 0
    with boot(*flags) as guest:
        assert call(guest, "GET", "/todos") == (200, added)
        assert b"No space left" in fetch(guest, "/todos", "POST", '{"title": "more"}').body
        (small_disk / "other").unlink()
        # Enough to call for compacting, for which there is no room.
        for _ in range(110):
            item = call(guest, "POST", "/todos", {"title": "y"})[1]
            assert call(guest, "DELETE", f"/todos/{item['id']}")[0] == 204
        assert "not compacted this time: No space left" in guest.errors
    with boot(*flags) as guest:
        assert call(guest, "GET", "/todos") == (200, added)
    assert [path.name for path in small_disk.iterdir()] == ["todos.jsonl"]


def test_the_page_in_chromium(tmp_path):
    def wait_for_rows(*expected):
        rows = "[...document.querySelectorAll('label')].map(row => [row.lastChild.textContent, row.firstChild.checked])"
        wait_until(lambda: browser.evaluate(rows) == list(expected), what=f"the rows {expected}")

    markup = "<img src=x> & crème"
    with boot("Todo") as guest, chromium(tmp_path) as browser:
        guest.wait_for_output("in memory only")
        browser.open(guest.url)
        browser.type("#title", "milk\n")
        wait_for_rows(["milk", False])
        browser.type("#title", markup)
        browser.click("form button")
        wait_for_rows(["milk", False], [markup, False])
        browser.click("li:last-child input")
        browser.click("li:first-child button")
        wait_until(lambda: call(guest, "GET", "/todos") == (200, [{"id": 2, "title": markup, "done": True}]))
        browser.open(guest.url)
        wait_for_rows([markup, True])
        browser.type("#title", " \n")
        wait_until(lambda: "must be a text" in browser.evaluate("document.body.innerText"))
