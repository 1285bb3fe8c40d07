"""What goes wrong around a deployment, and that one working version is left each time."""

import contextlib
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from anoa.cli import options
from anoa.deploy import health, instance
from anoa.deploy.deployment import Deployment
from anoa.deploy.log import Log
from anoa.net import relay
from harness import build_image, wait_until


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_a_bad_version_leaves_the_old_one_serving(site, tmp_path):
    broken = tmp_path / "Broken.pas"
    broken.write_text("begin\n  Missing;\nend.\n")
    site.deploy("good")
    guest = site.status()["pid"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, seconds, reason in [
            (site.words("bad", program=broken), "", r"Broken.pas\(2,3\)"),
            (site.words("bad", "-m", "2M", "-c", "8"), "", "too little memory"),
            (site.words("bad", "-e", "FAULT=raises"), "", r"exit code 217(?s:.*)the database is missing"),
            (site.words("bad", "-e", "PORT=81"), "0.2", "did not listen on tcp port 80 within 0.2 s"),
            (site.words("bad", "-p", f"{taken.getsockname()[1]}:80"), "", "already in use"),
            (site.words("bad", "-p", f"{site.port}:81"), "", "published twice"),
            (site.words("bad"), "soon", "ANOA_READY_SECONDS must be a number"),
        ]:
            result = site.run(*words, ANOA_READY_SECONDS=seconds)
            assert result.returncode == 1
            assert re.search(reason, result.stderr), result.stderr
            assert site.get() == "good"
    status = site.status()
    assert (status["pid"], status["version"], len(status["ports"])) == (guest, 1, 1)
    assert len(list(site.state.glob("anoa/*/shop/versions/*"))) == 1


def test_an_unhealthy_version_leaves_the_old_one_serving(site, tmp_path, monkeypatch):
    """The supervisor's work is done here, so that the time can run out at the first answer, however long that takes."""
    answers, ask_health = [], health.ask_health

    def version(number, *words):
        parsed = options.parse(list(map(str, site.words(*words))))
        image = build_image(parsed.program)
        # A deployment removes the folder of a version that it is done with.
        (tmp_path / str(number)).mkdir()
        image = image._replace(path=Path(shutil.copy(image.path, tmp_path / str(number))))
        return instance.Version(number, image, options.settings_of(parsed), ready_seconds=4, deployed=0)

    def ask_and_note(*arguments):
        answers.append(ask_health(*arguments))
        return answers[-1]

    monkeypatch.setattr(health, "ask_health", ask_and_note)
    monkeypatch.setattr(instance.Instance, "_seconds_left", property(lambda _: 0 if "503" in str(answers) else 60))
    with contextlib.ExitStack() as stack:
        deployment = Deployment(Log(tmp_path / "log"), relay.executable())
        stack.callback(deployment.stop)
        deployment.replace(version(1, "good"), stop_first=False)
        with pytest.raises(instance.NotReady, match="/healthz was not healthy within 4 s: 503"):
            deployment.replace(version(2, "bad", "-e", "FAULT=unhealthy"), stop_first=False)
        assert (site.get(), deployment.status()["version"]) == ("good", 1)


def test_a_bad_version_with_stop_first_brings_the_old_one_back(site):
    site.deploy("good")
    result = site.run(*site.words("bad", "--stop-first", "-e", "FAULT=raises"))
    assert (result.returncode, site.get()) == (1, "good")
    assert "Version 1 is serving" in result.stderr


def test_a_bad_first_version_leaves_nothing_behind(site):
    assert site.run(*site.words("bad", "-e", "FAULT=raises")).returncode == 1
    assert site.status()["state"] == "stopped"
    socket.create_server(("127.0.0.1", site.port)).close()


def test_two_deploys_take_turns(site):
    with site.start(*site.words("first", "-e", "FAULT=waits")) as first:
        wait_until(lambda: "starting first" in site.log())
        with site.start(*site.words("second")) as second:
            assert "waiting for another change to shop" in second.stderr.readline()
            site.signal("ready")
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert (site.get(), site.status()["version"]) == ("second", 2)


def test_a_builder_that_is_killed_half_way_leaves_one_working_version(site):
    site.deploy("old")
    with site.start(*site.words("new", "-e", "FAULT=waits")):
        wait_until(lambda: "starting new" in site.log())
    assert site.get() == "old"
    site.signal("ready")
    wait_until(lambda: "version 1 has stopped" in site.log())
    assert site.get() == "new"

    # Killed in the middle of its request.
    folder = os.open(next(site.state.glob("anoa/*/shop")), os.O_PATH)
    with socket.socket(socket.AF_UNIX) as builder:
        builder.connect(f"/proc/self/fd/{folder}/control")
        builder.sendall(b'{"format": 1, "command": "dep')
    os.close(folder)
    site.deploy("newer")
    assert site.get() == "newer"


def test_a_guest_that_crashes_is_restarted_with_growing_delays(site):
    site.deploy("phoenix")
    site.signal("raise")
    os.kill(site.status()["pid"], signal.SIGKILL)
    wait_until(lambda: "restarting in 0.4 s" in site.log())
    assert re.findall(r"restarting in (\S+) s", site.log())[:3] == ["0.1", "0.2", "0.4"]
    assert "QEMU was killed by signal 9" in site.log()
    assert site.run("--status", "shop").returncode == 1
    with socket.create_connection(("127.0.0.1", site.port), 60) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        (site.shared / "raise").unlink()
        assert client.makefile().read().endswith("phoenix")
    status = site.status()
    assert status["state"] == "serving"
    assert status["restarts"] >= 3


def test_a_deploy_ends_a_crash_loop(site):
    site.deploy("looping")
    site.signal("raise")
    os.kill(site.status()["pid"], signal.SIGKILL)
    wait_until(lambda: "did not restart" in site.log())
    site.shared = site.shared.parent
    site.deploy("fixed")
    assert (site.get(), site.status()["restarts"]) == ("fixed", 0)


def test_a_dead_supervisor_takes_its_guest_along_and_is_noticed(site):
    site.deploy(1)
    status = site.status()
    os.kill(status["supervisor"], signal.SIGKILL)
    wait_until(lambda: has_ended(status["pid"]))
    assert site.status()["state"] == "dead"
    assert "has died" in site.deploy(2).stderr
    assert site.get() == "2"


def test_a_signal_stops_the_supervisor_gracefully(site):
    site.deploy(1)
    supervisor = site.status()["supervisor"]
    os.kill(supervisor, signal.SIGTERM)
    wait_until(lambda: has_ended(supervisor))
    assert "finished 1" in site.log()
    assert site.status()["state"] == "stopped"
