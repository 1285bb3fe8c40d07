"""What a browser and a scanner make of the TLS server. Both stay on loopback."""

import base64
import hashlib
import json
import subprocess

import pytest

from harness import tls
from harness.browser import chromium


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    files = tls.Files(tmp_path_factory.mktemp("tls"))
    with tls.boot_probe(files, net="isolated", cores=1, arguments=["few"]) as guest:
        yield guest


def test_chromium_loads_pages_and_events(probe, tmp_path):
    key = ["openssl", "pkey", "-in", probe.files.folder / "server.key", "-pubout", "-outform", "DER"]
    pin = base64.b64encode(hashlib.sha256(subprocess.check_output(key)).digest()).decode()
    with chromium(tmp_path, f"--ignore-certificate-errors-spki-list={pin}") as browser:
        browser.open(f"{probe.url}/session")
        assert browser.evaluate("document.body.innerText").startswith("0|True|")
        assert "|TLSv1.3|" in browser.evaluate("document.body.innerText")
        assert browser.evaluate("window.isSecureContext && location.protocol") == "https:"
        echo = "fetch('/echo', {method: 'POST', body: 'x'.repeat(500000)}).then(r => r.text()).then(t => t.length)"
        assert browser.evaluate(echo) == 500_000
        assert (
            browser.evaluate("new Promise(give => new EventSource('/events').onmessage = e => give(e.data))") == "first"
        )


def test_testssl_finds_nothing_of_medium_severity(probe, tmp_path):
    report = tmp_path / "report.json"
    flags = ["--quiet", "--color", "0", "--warnings", "off", "--nodns", "none", "--add-ca", probe.files.root]
    subprocess.run(["testssl", *flags, "--jsonfile", report, f"{probe.url}/session"], check=False)
    findings = json.loads(report.read_text())
    said = {finding["id"]: finding["finding"] for finding in findings}
    assert (said["TLS1_2"], said["TLS1_3"], said["TLS1_1"]) == ("offered", "offered with final", "not offered")
    assert "RC4" in said, "it has come to its last check"
    assert [finding for finding in findings if finding["severity"] in ("MEDIUM", "HIGH", "CRITICAL", "FATAL")] == []
