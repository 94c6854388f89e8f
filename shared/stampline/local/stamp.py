"""One local stamp: an app's functions, each behind the listener for its trigger."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from stampline.adapters.settings import STAMP
from stampline.adapters.sqlite.event_hub import SqliteEventHub
from stampline.core.backend import Timings
from stampline.core.errors import Unavailable
from stampline.core.ports import Broker
from stampline.core.topology import COMMANDS, CONTAINERS, EVENT_HUB, QUEUES
from stampline.local.controls import control_functions
from stampline.local.faults import Faults
from stampline.local.functions import App, Function
from stampline.local.listeners.event_hub import EventHubListener
from stampline.local.listeners.feed import FeedListener
from stampline.local.listeners.http import HttpListener
from stampline.local.listeners.queue import QueueListener
from stampline.local.listeners.timer import TimerListener
from stampline.triggers.wiring import Environment

log = logging.getLogger(__name__)

# Short enough to watch a fault come and go.
LOCAL_TIMINGS = Timings(
    first_back_off=0.05,
    longest_back_off=2,
    grace=10,
    probe_deadline=5,
    probe_stale_after=30,
    failover_after=1,
    breaker_open_for=2,
    mirror_delay=5,
    check_delay=0.5,
    quiet_period=2,
    replication_patience=30,
    sweep_grace=15,
    counts_saved_every=0.1,
)


class Listener(Protocol):
    async def run(self) -> None: ...


class LocalStamp:
    def __init__(
        self,
        app: App,
        environment: Environment,
        *,
        url: str,
        faults: Faults,
        event_log: Broker,
        idle: Callable[[float], Awaitable[object]],
        event_hub: SqliteEventHub | None = None,
    ) -> None:
        self.environment = environment
        self.url = url
        self.http = HttpListener(environment, url)
        self.listeners: list[Listener] = []
        self._app = app
        self._faults = faults
        self._idle = idle
        self._event_hub = event_hub
        self._settings = {**os.environ, STAMP: environment.backend.name}
        for function in control_functions(event_log, faults):
            self.http.add(function, prefix="")
        for function in app.functions:
            if function.trigger["type"] == "httpTrigger":
                self.http.add(function, app.extensions.get("http", {}).get("routePrefix", "api"))
            elif listener := self._listener_for(function):
                self.listeners.append(listener)
            else:
                log.warning("%s will not run: its trigger has no local source", function.name)

    async def take_leases(self) -> None:
        """Fixes where each feed starts, so that nothing written from now on counts as history."""
        for listener in self.listeners:
            if isinstance(listener, FeedListener):
                # A listener tries again by itself.
                with suppress(Unavailable):
                    await listener.take_lease()

    def _listener_for(self, function: Function) -> Listener | None:
        backend, faults = self.environment.backend, self._faults

        def setting(key: str) -> str:
            return function.setting(key, self._settings)

        match function.trigger["type"]:
            case "timerTrigger":
                return TimerListener(function, setting("schedule"))
            case "serviceBusTrigger":
                if queue := next(
                    (each for each in QUEUES if each.path == setting("queueName")), None
                ):
                    options = self._app.extensions.get("serviceBus", {})
                    # Only the listener for commands can be stopped.
                    own = faults if queue == COMMANDS else Faults()
                    return QueueListener(function, queue, backend.broker, own, options)
            case "eventHubTrigger" if self._event_hub and setting("eventHubName") == EVENT_HUB:
                size = self._app.extensions.get("eventHubs", {}).get("maxEventBatchSize", 100)
                return EventHubListener(function, self._event_hub, faults, size)
            case "cosmosDBTrigger":
                name, prefix = setting("containerName"), setting("leaseContainerPrefix")
                if container := next((each for each in CONTAINERS if each.name == name), None):
                    return FeedListener(
                        function, container, prefix, backend.store, faults, self._idle
                    )
        return None
