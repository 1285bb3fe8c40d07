"""The families of measures, one a module. A system's probes run in this order."""

from bench.measures import (
    bulk,
    counts,
    database,
    endurance,
    exits,
    footprint,
    headline,
    https,
    isolation,
    keyvalue,
    latency,
    packets,
    ports,
    redeploy,
    routes,
    threads,
)

_ORDER = (
    *(footprint, headline, latency, counts, exits, routes, ports, bulk, keyvalue),
    *(isolation, packets, threads, endurance, redeploy, https, database),
)
FAMILIES = [module.FAMILY for module in _ORDER]
