"""--install and --uninstall. tests/conformance/test_systemd.py runs these tests again under the real systemd."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, wait_until
from harness.systemd import StandIn

AWKWARD = "100% $HOME ${X} %h \"é\" 'a'; \\n"


@pytest.fixture
def manager(site, tmp_path):
    yield from attach(StandIn(tmp_path), site)


def attach(manager, site):
    site.state = site.state.with_name(f"state {AWKWARD}")
    site.environment |= {"XDG_STATE_HOME": str(site.state), **manager.environment}
    yield manager
    manager.close()


def await_serving(site):
    wait_until(lambda: site.status()["state"] == "serving", 120)


def before_systemctl(site, verb, action):
    """A PATH whose systemctl first runs a line of shell when it gets this verb."""
    wrapper = site.shared.with_name("wrapper") / "systemctl"
    wrapper.parent.mkdir()
    real = shutil.which("systemctl", path=site.environment["PATH"])
    wrapper.write_text(f'#!/bin/sh\nif [ "$2" = {verb} ]; then {action}; fi\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    return f"{wrapper.parent}:{site.environment['PATH']}"


def files_with(site, text):
    return [path for path in site.state.rglob("*") if path.is_file() and text in path.read_bytes()]


def test_the_last_good_version_returns_with_its_settings_and_without_its_sources(site, manager, tmp_path):
    program = tmp_path / "source" / "Versioned.pas"
    program.parent.mkdir()
    shutil.copy(site.words(0)[1], program)
    report = site.deploy("one", "--install", program=program).stderr
    unit = site.status()["unit"]
    assert f"it is installed as {unit}" in report
    assert unit in site.run("--status").stdout
    supervisor = site.status()["supervisor"]
    site.deploy(AWKWARD, "-e", "SECRET=hush", program=program)
    assert "Version 2 is serving" in site.run(*site.words("bad", "-e", "FAULT=raises", program=program)).stderr
    assert site.status()["supervisor"] == supervisor
    assert [stat.S_IMODE(path.stat().st_mode) for path in files_with(site, b"hush")] == [0o600]
    shutil.rmtree(program.parent)

    manager.shut_down()
    assert f"finished {AWKWARD}" in site.log()
    assert site.status()["state"] == "stopped"
    manager.boot()
    await_serving(site)
    assert (site.get(), site.status()["version"], site.status()["restarts"]) == (AWKWARD, 2, 0)

    with site.start(*site.words("unready", "-e", "FAULT=waits")):
        wait_until(lambda: "starting unready" in site.log(), 120)
        manager.cut_power()
    manager.boot()
    await_serving(site)
    assert site.get() == AWKWARD

    assert "shop has stopped" in site.run("--stop", "shop").stderr
    assert files_with(site, b"hush") == []
    manager.shut_down()
    stops = site.log().count(" stopped\n")
    manager.boot()
    wait_until(lambda: site.log().count(" stopped\n") > stops and site.status()["state"] == "stopped")
    site.deploy("again")
    manager.shut_down()
    assert site.status()["state"] == "stopped"

    assert "its unit is removed" in site.run("--uninstall", "shop").stderr
    assert (manager.links(), site.status()["unit"], files_with(site, b"VERSION=again")) == ([], None, [])
    assert "is not installed as a unit" in site.run("--uninstall", "shop").stderr


def test_a_running_deployment_moves_under_its_unit_and_keeps_the_port_that_it_chose(site, manager):
    def deploy(*flags):
        return site.run("--deploy", site.words(0)[1], "--name", AWKWARD, "--net", "isolated", "-p", "0:80", *flags)

    deploy("-e", "VERSION=plain")
    (port,) = site.status(AWKWARD)["ports"]
    assert "the database is missing" in deploy("--install", "-e", "FAULT=raises").stderr
    assert (site.get(port=port["host"]), manager.links(), site.status(AWKWARD)["unit"]) == ("plain", [], None)
    assert "to start again under systemd" in deploy("--install", "-e", "VERSION=unit").stderr
    assert site.get(port=port["host"]) == "unit"

    (unit,) = site.state.glob("anoa/*/*/*.service")
    verify = ["systemd-analyze", "--user", "verify", unit.name]
    with_runtime = os.environ | {"XDG_RUNTIME_DIR": str(site.shared)}
    verdict = subprocess.run(verify, cwd=unit.parent, env=with_runtime, capture_output=True, text=True)
    assert (verdict.returncode, unit.name in verdict.stderr) == (0, False), verdict.stderr

    manager.shut_down()
    manager.boot()
    wait_until(lambda: site.status(AWKWARD)["state"] == "serving", 120)
    assert site.get(port=port["host"]) == "unit"
    assert site.run("--uninstall", AWKWARD).returncode == 0
    assert (site.status(AWKWARD)["state"], manager.links()) == ("stopped", [])


def test_it_waits_at_boot_for_what_it_needs_and_is_replaced_when_it_ails(site, manager):
    moody = ROOT / "tests/deploy/programs/Moody.pas"
    words = site.words(1, "--install", "-e", "HEALTH=1", program=moody)
    assert site.run(*words, ANOA_HUNG_SECONDS="3").returncode == 0
    manager.shut_down()
    with socket.create_server(("127.0.0.1", site.port)):
        manager.boot()
        wait_until(lambda: f"did not restart: port {site.port}" in site.log())
    await_serving(site)
    restarts = site.status()["restarts"]
    site.get("/become/ill")
    wait_until(lambda: site.status()["restarts"] > restarts, 120)
    assert "it was unhealthy for 3 s" in site.log()
    await_serving(site)
    assert site.get() == "well"


def test_a_deploy_starts_a_unit_that_is_down_whatever_it_had_saved(site, manager):
    site.deploy("saved", "--install")
    manager.shut_down()
    (record,) = site.state.rglob("record.json")
    record.write_text(record.read_text().replace('"cores"', '"setting of a later release"'))
    manager.boot()
    wait_until(lambda: "written by a later version of Anoa" in site.log() and site.status()["state"] == "stopped")
    assert "the database is missing" in site.run(*site.words("bad", "-e", "FAULT=raises")).stderr
    assert record.exists()
    site.deploy("new")
    assert manager.systemctl("stop", site.status()["unit"]).returncode == 0
    assert "the database is missing" in site.run(*site.words("bad", "-e", "FAULT=raises")).stderr
    await_serving(site)
    assert site.get() == "new"


@pytest.mark.parametrize(
    ("verb", "complaint"), [("show", "a unit cannot be started"), ("enable", "refused"), ("restart", "journalctl")]
)
def test_a_deployment_goes_on_serving_when_systemd_refuses(site, manager, verb, complaint):
    site.deploy("old")
    result = site.run(*site.words("new", "--install"), PATH=before_systemctl(site, verb, "echo refused; exit 1"))
    assert (result.returncode, complaint in result.stderr) == (1, True), result.stderr
    assert site.get() == ("old" if verb == "show" else "new")
    assert (site.status()["unit"], manager.links(), files_with(site, b"VERSION=new")) == (None, [], [])


@pytest.mark.parametrize("verb", ["enable", "restart"])
def test_an_install_whose_builder_is_killed_loses_nothing(site, manager, verb):
    site.deploy("old")
    path = before_systemctl(site, verb, "kill -KILL $PPID")
    assert site.run(*site.words("new", "--install"), PATH=path).returncode == -signal.SIGKILL
    if verb == "enable":
        wait_until(lambda: len(manager.links()) == manager.LINKS_OF_A_UNIT)
        status = site.status()
        assert (site.get(), status["unit"]) == ("new", None)
        os.kill(status["supervisor"], signal.SIGTERM)
        wait_until(lambda: site.status()["state"] == "stopped", 120)
        manager.shut_down()
        manager.boot()
    wait_until(lambda: (status := site.status())["unit"] and status["state"] == "serving", 120)
    assert site.get() == "new"


def test_an_install_goes_on_serving_while_the_old_version_drains(site, manager):
    site.deploy("old")
    plain = site.status()["supervisor"]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(site.get, "/slow")
        wait_until(lambda: "a slow request has begun" in site.log())
        # The request ends only with the old guest's grace period.
        site.deploy("new", "--install")
    assert site.log().index("version 1 has stopped") < site.log().index("finished new")
    assert (site.get(), site.status()["supervisor"] != plain) == ("new", True)


def test_a_deploy_does_not_boot_the_saved_version_of_a_unit_that_is_down(site, manager):
    site.deploy("saved", "--install")
    (unit,) = site.state.rglob("*.service")
    written = unit.stat().st_mtime_ns
    manager.systemctl("stop", unit.name)
    site.deploy("new")
    assert (site.log().count("starting saved"), unit.stat().st_mtime_ns) == (1, written)


def test_install_enables_a_unit_that_was_disabled(site, manager):
    site.deploy("one", "--install")
    unit = site.status()["unit"]
    assert manager.systemctl("disable", unit).returncode == 0
    assert site.status()["unit"] is None
    site.deploy("two", "--install")
    assert (site.status()["unit"], len(manager.links())) == (unit, manager.LINKS_OF_A_UNIT)


def test_stopping_the_unit_does_not_wait_for_a_version_that_is_not_getting_ready(site, manager):
    site.deploy("good", "--install")
    site.environment["ANOA_READY_SECONDS"] = "3600"
    with site.start(*site.words("unready", "-e", "FAULT=waits")) as builder:
        wait_until(lambda: "starting unready" in site.log(), 120)
        assert manager.systemctl("stop", site.status()["unit"]).returncode == 0
        assert (builder.wait(120), "the deployment is being stopped" in builder.stderr.read()) == (1, True)
    assert "finished good" in site.log()
    assert len(files_with(site, b"VERSION=good")) == 1


def test_the_unit_outlasts_a_virtual_environment_of_copies(site, manager, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--copies", "--without-pip", tmp_path / "venv"], check=True)
    command = [tmp_path / "venv/bin/python", ROOT / "builder.py", *site.words("one", "--install")]
    subprocess.run(command, env=site.environment, check=True, timeout=120)
    shutil.rmtree(tmp_path / "venv")
    manager.cut_power()
    assert "see: journalctl --user -u anoa-shop" in site.run("--status", "shop").stderr
    manager.boot()
    await_serving(site)
    assert site.get() == "one"
