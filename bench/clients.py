"""The load generators. Each raises Failure unless every request succeeded."""

import csv
import json
import re
import urllib.request
from dataclasses import dataclass

from bench import certificate
from bench.shell import PROGRAMS, Failure, run

PACKAGES = ("apache2-utils", "wrk", "redis-tools")
TIMEOUT = 120

_direct = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=certificate.client_context())
)


@dataclass(frozen=True)
class AbResult:
    rate: float
    mean_ms: float


@dataclass(frozen=True)
class WrkResult:
    requests: int
    rate: float
    bytes_a_second: float
    percentile_99_ms: float


def get(url: str) -> bytes:
    with _direct.open(url, timeout=TIMEOUT) as response:
        return bytes(response.read())


def ab(url: str, clients: int, requests: int) -> AbResult:
    """A new connection for each request."""
    return parse_ab(run("ab", "-q", "-s", TIMEOUT, "-c", clients, "-n", requests, url, timeout=5 * TIMEOUT))


def ab_kept_alive(url: str, clients: int, requests: int) -> AbResult:
    return parse_ab(run("ab", "-q", "-k", "-s", TIMEOUT, "-c", clients, "-n", requests, url, timeout=5 * TIMEOUT))


def ab_for_a_second(url: str) -> AbResult:
    return parse_ab(run("ab", "-q", "-c", 32, "-t", 1, url, timeout=TIMEOUT))


def parse_ab(report: str) -> AbResult:
    # "Time per request" comes twice; the first is what one client waits.
    fields = dict(reversed(re.findall(r"^([\w -]+):\s+([\d.]+)", report, re.MULTILINE)))
    for name in ("Failed requests", "Non-2xx responses", "Write errors"):
        if fields.get(name, "0") != "0":
            raise Failure(f"ab: {name}: {fields[name]}")
    if "Requests per second" not in fields:
        raise Failure("ab: no request was answered")
    return AbResult(float(fields["Requests per second"]), float(fields["Time per request"]))


def wrk(url: str, connections: int, seconds: int) -> WrkResult:
    """Connections that are kept alive, from one thread."""
    limits = ("-t1", f"-c{connections}", f"-d{seconds}s", f"--timeout={TIMEOUT}s")
    return parse_wrk(run("wrk", *limits, "-s", PROGRAMS / "summary.lua", url, timeout=seconds + 30))


def parse_wrk(report: str) -> WrkResult:
    summary = json.loads(report.splitlines()[-1])
    if summary["errors"] or not summary["requests"]:
        raise Failure(f"wrk: {summary['errors']} errors in {summary['requests']} requests")
    seconds = summary["microseconds"] / 1e6
    requests = summary["requests"]
    return WrkResult(requests, requests / seconds, summary["bytes"] / seconds, summary["percentile99"] / 1e3)


def redis_benchmark(address: str, port: int, command: str, pipeline: int, requests: int) -> float:
    """Requests a second, from 50 clients over 10,000 keys."""
    load = ("-t", command, "-P", pipeline, "-n", requests, "-c", 50, "-r", 10000)
    report = run("redis-benchmark", "-h", address, "-p", port, *load, "--csv", timeout=TIMEOUT)
    return float(next(csv.DictReader(report.splitlines()))["rps"])
