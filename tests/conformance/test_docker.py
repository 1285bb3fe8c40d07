"""--docker with Debian's Docker engine, in the lab.

The lab has no network. So the Dockerfile's base is a fresh Debian 12 whose one apt source is a folder inside it,
with the packages that the Dockerfile names. The Dockerfile itself is built as it stands.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, build_image

ENGINE = ["docker.io", "containerd", "runc"]
SCRIPT = Path(__file__).parent / "programs" / "docker_engine.sh"


def unpack_engine(folder):
    subprocess.run(["apt-get", "download", "-qq", *ENGINE], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "engine"], check=True)


def make_base(archive):
    packages = re.search(r"--no-install-recommends ([^&]+)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""))[1]
    hooks = [
        'mkdir -p "$1/srv/packages/partial"',
        "APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only --no-install-recommends"
        f' -o Dir::Cache::Archives="$1/srv/packages" {packages}',
        'cd "$1/srv/packages" && dpkg-scanpackages . > Packages',
        'echo "deb [trusted=yes] file:/srv/packages ./" > "$1/etc/apt/sources.list"',
    ]
    # As in Docker's own image of Debian.
    options = ["--variant=apt", "--quiet", "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*"]
    options += [f"--customize-hook={hook}" for hook in hooks]
    subprocess.run(["mmdebstrap", *options, "bookworm", archive], check=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    is_real_root = "4294967295" in Path("/proc/self/uid_map").read_text() and os.geteuid() == 0
    assert is_real_root, "making the base image needs root and apt's sources: sudo ci/conformance"
    folder = tmp_path_factory.mktemp("docker")
    unpack_engine(folder)
    make_base(folder / "base.tar")
    (folder / "results").mkdir()
    environment = {**os.environ, "LAB_OUT": str(folder / "results"), "LAB_MEMORY": "6G"}
    subprocess.run([ROOT / "ci/lab", SCRIPT, folder, ROOT], cwd=ROOT, env=environment, check=True)
    return folder / "results"


def outcome(results, name):
    return int((results / f"{name}.status").read_text()), (results / f"{name}.log").read_text()


def test_the_first_call_builds_the_dockerfile_and_then_the_same_image_as_a_local_build(results):
    status, log = outcome(results, "HelloWorld")
    assert status == 0, log
    assert "building the toolchain's image with docker" in log
    assert (results / "HelloWorld.elf").read_bytes() == build_image("HelloWorld").path.read_bytes()


def test_the_next_call_reuses_the_toolchain_and_shows_the_compiler_s_error(results):
    status, log = outcome(results, "Broken")
    assert status == 1, log
    assert 'Identifier not found "Missing"' in log
    assert "building the toolchain's image" not in log


def test_no_container_and_no_file_of_root_s_is_left(results):
    assert (results / "containers").read_text() == ""
    assert (results / "foreign-files").read_text() == ""
