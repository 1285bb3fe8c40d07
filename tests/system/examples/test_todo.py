"""examples/Todo: its API, its file, and its page in a browser."""

import concurrent.futures
import json

import pytest

from harness import boot, run_guest, wait_until
from harness.browser import chromium
from harness.web import fetch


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
    ],
)
def test_a_file_that_it_cannot_read_is_left_alone(content, message, tmp_path):
    (tmp_path / "todos.jsonl").write_text(content, "latin-1")
    guest = run_guest("Todo", "-v", f"{tmp_path}:/data")
    assert (guest.exit_code, guest.errors.count("\n")) == (1, 1) and message in guest.errors
    assert (tmp_path / "todos.jsonl").read_text("latin-1") == content


@pytest.mark.parametrize("line_break", ["\r\n", "\r"])
def test_a_file_that_an_editor_saved(line_break, tmp_path):
    (tmp_path / "todos.jsonl").write_text(HEADER + "\n" + ITEM, "utf-8-sig", newline=line_break)
    with boot("Todo", "-v", f"{tmp_path}:/data") as guest:
        assert call(guest, "GET", "/todos") == (200, [json.loads(ITEM)])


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
