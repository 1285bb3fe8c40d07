"""Installed deployments under the real systemd, which needs root for a control group of its own."""

import os
import signal

import pytest

from deploy.conftest import site  # noqa: F401
from deploy.test_unit import *  # noqa: F403
from deploy.test_unit import attach, await_serving
from harness import wait_until
from harness.systemd import RealSystemd


@pytest.fixture
def manager(site, tmp_path):  # noqa: F811
    yield from attach(RealSystemd(tmp_path), site)


def test_a_deploy_while_the_unit_is_down_leaves_nothing_to_reload(site, manager):  # noqa: F811
    site.deploy("one", "--install")
    unit = site.status()["unit"]
    manager.systemctl("stop", unit)
    site.deploy("two")
    assert manager.systemctl("show", "--property=NeedDaemonReload", unit).stdout == "NeedDaemonReload=no\n"


def test_a_supervisor_that_is_killed_is_started_again(site, manager):  # noqa: F811
    site.deploy("one", "--install")
    killed = site.status()["supervisor"]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: site.status()["supervisor"] not in (killed, None), 120)
    await_serving(site)
    assert site.get() == "one"
