"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

import contextlib
import http.client
import json
import os
import shutil
import subprocess

from .waiting import free_port, wait_until

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, port):
        self._port, self._session = port, ""

    def call(self, method, path, **parameters):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)) as connection:
            connection.request(method, self._session + path, json.dumps(parameters) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def start(self, profile, more_flags):
        flags = [*_FLAGS, *more_flags, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {"alwaysMatch": {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}}
        self._session = "/session/" + self.call("POST", "/session", capabilities=wanted)["sessionId"]

    def is_ready(self):
        with contextlib.suppress(ConnectionError):
            return self.call("GET", "/status")["ready"]

    def open(self, url):
        self.call("POST", "/url", url=url)

    def evaluate(self, expression):
        return self.call("POST", "/execute/sync", script=f"return {expression}", args=[])

    def click(self, selector):
        self.call("POST", f"{self._element(selector)}/click")

    def type(self, selector, text):
        self.call("POST", f"{self._element(selector)}/value", text=text)

    def _element(self, selector):
        (identity,) = self.call("POST", "/element", using="css selector", value=selector).values()
        return f"/element/{identity}"


@contextlib.contextmanager
def chromium(profile, *flags):
    port = free_port()
    with subprocess.Popen(["chromedriver", f"--port={port}", "--silent"]) as driver, contextlib.ExitStack() as stack:
        stack.callback(driver.terminate)
        browser = Browser(port)
        wait_until(browser.is_ready, what="ChromeDriver")
        browser.start(profile, flags)
        stack.callback(browser.call, "DELETE", "")
        yield browser
