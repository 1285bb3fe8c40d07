"""Keeps one version of a program serving: replaces it, restarts it when it ends or hangs, and stops it."""

import functools
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path

from ..errors import BuilderError
from ..net.relay import Relay
from ..settings import Port
from ..vm.guest import Guest
from .control import Message
from .instance import Instance, Version
from .listeners import Listeners
from .log import Log, timestamp

_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 30.0
# A guest that has lived this long is restarted as if it had never crashed.
_STABLE_SECONDS = 10


class State(Enum):
    STARTING = "starting"
    SERVING = "serving"
    UNHEALTHY = "unhealthy"
    RESTARTING = "restarting"
    STOPPING = "stopping"


class _Boots:
    """Lets another thread end the guest that is not ready yet, and each later one."""

    def __init__(self) -> None:
        self._guest: Guest | None = None
        self._is_cancelled = False
        self._lock = threading.Lock()

    def begin(self, guest: Guest) -> None:
        with self._lock:
            self._guest = guest
            if self._is_cancelled:
                guest.kill()

    def end(self) -> None:
        """Raises BuilderError if the boot was cancelled."""
        with self._lock:
            self._guest = None
            if self._is_cancelled:
                raise BuilderError("the deployment is being stopped")

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if self._guest:
                self._guest.kill()


class Deployment:
    def __init__(
        self, log: Log, relay_program: Path, save: Callable[[Version, list[Port]], None] | None = None
    ) -> None:
        """`save` is told of each new version that is ready, before any client reaches it."""
        self.version: Version | None = None
        self._log = log
        self._save = save
        self._relay_program = relay_program
        self._state = State.STARTING
        self._listeners = Listeners(relay_program)
        self._instance: Instance | None = None
        self._restarts = 0
        self._draining: list[threading.Thread] = []
        # Held while guests or ports change.
        self._lock = threading.Lock()
        self._boots = _Boots()

    def status(self) -> Message:
        version, instance = self.version, self._instance
        return {
            "state": (State.UNHEALTHY if instance and not instance.is_healthy else self._state).value,
            "version": version and version.number,
            "deployed": version and timestamp(version.deployed),
            "restarts": self._restarts,
            "draining": sum(thread.is_alive() for thread in self._draining),
            "pid": instance and instance.guest.pid,
            "ports": [port._asdict() for port in self._listeners.ports],
            "tls_ports": instance.guest.tls_ports if instance else [],
        }

    def replace(self, version: Version, stop_first: bool) -> None:
        """If this raises BuilderError, the earlier version goes on."""
        with self._lock:
            try:
                # A saved version that has not been resumed holds no ports yet.
                self._listeners.reserve(version.ports, version.former_ports or (self.version or version).former_ports)
                if stop_first:
                    self._listeners.hold()
                    self._retire([])
                    self._await_draining()
                successor = self._start(version)
            except (BuilderError, OSError) as error:
                self._log.note(f"version {version.number} failed: {error}")
                self._fall_back()
                _discard(version)
                raise
            self._retire(self._listeners.keep_only(version.ports))
            if self.version:
                _discard(self.version)
            self.version, self._restarts = version, 0
            self._adopt(successor)
            threading.Thread(target=self._keep_running, args=[version], daemon=True).start()

    def resume(self, version: Version) -> None:
        """Start the version that an earlier supervisor saved, and keep trying until another has taken over.

        So soon after the host's boot, its address, its tap or its database may still be missing.
        """
        with self._lock:
            if self.version is version:
                self._restart(version)
        self._keep_running(version)

    def cancel_boots(self) -> None:
        """So that `stop` need not wait for a version that is not getting ready."""
        self._boots.cancel()

    def stop(self) -> None:
        with self._lock:
            self._state = State.STOPPING
            self.version = None
            self._retire(self._listeners.keep_only([]))
            self._await_draining()

    def _start(self, version: Version) -> Instance:
        try:
            instance = Instance(version, self._log, self._relay_program, self._boots.begin)
        except (BuilderError, OSError):
            self._boots.end()
            raise
        try:
            self._boots.end()
            if self._save and version is not self.version:
                self._save(version, self._listeners.ports)
            self._listeners.route_to(instance)
        except (BuilderError, OSError):
            instance.guest.kill()
            # The version that comes next may write the same files.
            instance.wait()
            raise
        return instance

    def _adopt(self, instance: Instance) -> None:
        self._instance, self._state = instance, State.SERVING
        self._log.note(f"version {instance.version.number} is serving")

    def _retire(self, withdrawn: Sequence[Relay]) -> None:
        """Drain the guest, to which no new connection leads any more, in the background."""
        instance, self._instance = self._instance, None
        relays = [*self._listeners.relays, *withdrawn]

        def drain() -> None:
            if instance:
                instance.drain(relays)
            for relay in withdrawn:
                relay.close()

        thread = threading.Thread(target=drain, daemon=True)
        thread.start()
        self._draining = [*filter(threading.Thread.is_alive, self._draining), thread]

    def _await_draining(self) -> None:
        for thread in self._draining:
            thread.join()

    def _fall_back(self) -> None:
        for relay in self._listeners.keep_only(self.version.ports if self.version else []):
            relay.close()
        if self._instance and self._instance.guest.exit_code is None:
            self._listeners.route_to(self._instance)
        elif self.version and not self._instance and self._state is not State.STARTING:
            self._restart(self.version)

    def _restart(self, version: Version) -> None:
        self._state = State.RESTARTING
        try:
            self._listeners.reserve(version.ports, version.former_ports)
            self._adopt(self._start(version))
        except (BuilderError, OSError) as error:
            self._log.note(f"version {version.number} did not restart: {error}")

    def _hold_clients_of(self, instance: Instance) -> None:
        with self._lock:
            if self._instance is instance:
                self._listeners.hold()

    def _keep_running(self, version: Version) -> None:
        """Ends when another version has taken over."""
        delay = _FIRST_DELAY_SECONDS
        while True:
            instance, started = self._instance, time.monotonic()
            ending = "it is down"
            if instance and instance.version is version:
                ending = instance.watch(functools.partial(self._hold_clients_of, instance))
            with self._lock:
                if self.version is not version:
                    return
                if self._instance is not instance:
                    continue
                if time.monotonic() - started > _STABLE_SECONDS:
                    delay = _FIRST_DELAY_SECONDS
                self._instance, self._state = None, State.RESTARTING
                self._listeners.hold()
                self._log.note(f"version {version.number}: {ending}; restarting in {delay:g} s")
            time.sleep(delay)
            delay = min(2 * delay, _LONGEST_DELAY_SECONDS)
            with self._lock:
                if self.version is version and not self._instance:
                    self._restarts += 1
                    self._restart(version)


def _discard(version: Version) -> None:
    """A guest that still runs has its files open."""
    shutil.rmtree(version.image.path.parent, ignore_errors=True)
