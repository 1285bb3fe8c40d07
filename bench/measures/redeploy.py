"""From a saved edit to the new answer."""

import dataclasses
import time
from functools import partial

from bench.model import Bound, Family, Probe, Session, Target
from bench.published import Watched
from bench.servers import System, await_reply
from bench.systems import ANOA_DEPLOYED, FLASK, FLASK_ON_HOST, NGINX

EDIT_TO_ANSWER = "Saved edit to new answer, ms"


def watched_edit(system: Watched, session: Session) -> list[float]:
    server = session.server
    answer = f"Edited at {time.time_ns()}"
    started = time.monotonic()
    system.edit(answer)
    await_reply(server.address, dataclasses.replace(system.greeting, reply=answer.encode()), server.process)
    return [1000 * (time.monotonic() - started)]


def rebuild_and_start(system: System, session: Session) -> list[float]:
    start_seconds = session.server.first_reply_seconds
    session.close()
    started = time.monotonic()
    system.build()
    return [1000 * (time.monotonic() - started + start_seconds)]


FAMILY = Family(
    "redeploy",
    "from a saved edit to the new answer, beside packing and starting the Linux peers",
    [
        Probe(ANOA_DEPLOYED, [EDIT_TO_ANSWER], partial(watched_edit, ANOA_DEPLOYED)),
        *(Probe(peer, [EDIT_TO_ANSWER], partial(rebuild_and_start, peer)) for peer in (NGINX, FLASK, FLASK_ON_HOST)),
    ],
    [Target(EDIT_TO_ANSWER, (EDIT_TO_ANSWER, ANOA_DEPLOYED), Bound.AT_MOST, 1000)],
)
