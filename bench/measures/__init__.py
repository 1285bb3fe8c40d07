"""The families of measures, one a module. A system's probes run in this order."""

from bench.measures import (
    bulk,
    endurance,
    footprint,
    headline,
    keyvalue,
    latency,
    packets,
    ports,
    redeploy,
    routes,
    threads,
)

FAMILIES = [
    module.FAMILY
    for module in (footprint, headline, latency, routes, ports, bulk, keyvalue, packets, threads, endurance, redeploy)
]
