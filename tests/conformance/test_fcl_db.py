"""Free Pascal's own database tests, from the package fpc-source, in the guest and on Linux."""

import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from anoa.build import compiler
from harness import Namespace, run_guest
from harness.postgres import PASSWORD, USER, postgres_server

SOURCES = Path("/usr/share/fpcsrc/3.2.2/packages/fcl-db/tests")
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# As Debian 12 ships them, the tests do not compile: a table lacks MySQL 8, and a routine is called but missing.
REPAIRS = [
    ("sqldbtoolsunit.pas", b"(" + b"ssMySQL," * 7 + b"ssPostgreSQL", b"(" + b"ssMySQL," * 8 + b"ssPostgreSQL"),
    (
        "testsqldb.pas",
        b"  CreateAndFillIDField;",
        b"""SQLDBConnector.ExecuteDirect('create table FPDEV2 (ID integer primary key)');
        SQLDBConnector.ExecuteDirect('insert into FPDEV2 values (1),(2),(3),(4),(5),(6),(7),(8),(9),(10)');""",
    ),
]
SETTINGS = f"""
[sqlite]
connector=sql
connectorparams=sqlite3
name={{folder}}/test.db
[postgres]
connector=sql
connectorparams=postgresql
name={{database}}
user={USER}
password={PASSWORD}
hostname={{host}}
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = shutil.copytree(SOURCES, tmp_path_factory.mktemp("suite") / "tests")
    for name, old, new in REPAIRS:
        (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
    return folder / "dbtestframework.pas"


@pytest.fixture(scope="module")
def native(suite, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    compiler.run_compiler(suite, folder, [])
    # The stock units ask for the names that only the -dev packages install.
    (folder / "libsqlite3.so").symlink_to(LIBRARIES / "libsqlite3.so.0")
    (folder / "libpq.so").symlink_to(LIBRARIES / "libpq.so.5")
    (folder / "database.ini").write_text(SETTINGS.format(folder=folder, database="linux", host="127.0.0.1"))
    return folder


def outcomes(report):
    """Each test in its order, with what became of it."""
    results = re.findall(r"^ +(?:\d+:)*\d+\.\d+  (\w+)(?:  (Failed|Error|Ignored))?", report, re.MULTILINE)
    assert len(results) == int(re.search(r"Number of run tests: +(\d+)", report)[1]) > 400
    return [(name, outcome or "Passed") for name, outcome in results]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_results_are_those_of_linux(kind, suite, native, tmp_path):
    settings = native / "guest.ini"
    settings.write_text(SETTINGS.format(folder="/data", database="guest", host="10.0.2.2"))
    with Namespace() as namespace, namespace.entered(), postgres_server() as server:
        server.sql("create database linux")
        server.sql("create database guest")
        environment = {"LD_LIBRARY_PATH": str(native), "LANG": "C.UTF-8", "TZ": "UTC", "PATH": os.defpath}
        command = [native / suite.stem, kind]
        linux = subprocess.run(command, cwd=native, env=environment, capture_output=True, errors="replace", check=False)
        flags = ["--embed", f"{settings}:/database.ini", "-v", f"{tmp_path}:/data"]
        guest = run_guest(suite, *flags, net="user", namespace=namespace, arguments=[kind], timeout=3000)
    assert outcomes(guest.output) == outcomes(linux.stdout)
    print(kind, dict(collections.Counter(outcome for _, outcome in outcomes(guest.output))))
