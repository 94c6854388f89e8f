"""One instance of a function app: the library's `Stamp`, and the triggers that call it."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeVar

from stampline.core.backend import Backend
from stampline.core.clock import SECOND
from stampline.core.entity import Entity
from stampline.core.errors import Conflict, DeadLetter, LockLost, Unavailable
from stampline.core.ports import Delivery, Message
from stampline.core.stamp import Stamp
from stampline.core.topology import DATA, Queue
from stampline.local.drill import plan
from stampline.local.drill.calls import Caller, DrilledBroker, DrilledStore
from stampline.local.drill.event_hub import PARTITIONS, DrilledEventHub, Log
from stampline.local.drill.faults import Faults
from stampline.local.drill.ledger import Violation
from stampline.local.drill.loop import OWNER, START
from stampline.local.drill.network import Region
from stampline.local.drill.plan import Fault
from stampline.local.embedded import MemoryNoticeboard

Result = TypeVar("Result")

_RESTART_SECONDS = (0.1, 4)
_REORDER_SECONDS = 3
_LATE_SECONDS = 25
_FEED_BATCH = 500


@dataclass
class Site:
    """What a stamp's instances share."""

    own: Region
    hub: Region
    peer: Region
    entities: Sequence[Entity[Any]]
    faults: Faults
    log: Log | None = None
    noticeboard: MemoryNoticeboard = field(default_factory=MemoryNoticeboard)
    instances: dict[int, "Instance"] = field(default_factory=dict)
    size: int = 0
    # The feed trigger's checkpoint.
    continuation: str | None = None

    def deploy(self, size: int) -> None:
        self.size = size
        for number in range(size):
            self.start(number)

    def start(self, number: int) -> None:
        if self.faults.ledger.lost_stamp != self.own.name:
            self.instances[number] = Instance(self, number)

    def any_instance(self) -> "Instance":
        return self.instances[int(self.faults.draw() * self.size)]


class Instance:
    def __init__(self, site: Site, number: int) -> None:
        self._site, self._number = site, number
        self._faults = faults = site.faults
        self._loop = faults.loop
        self.name = f"{site.own.name}/{number}"
        self._caller = caller = Caller(self.name, site.own.name, faults, self._crash)
        self._context = Context()
        self._context.run(OWNER.set, self)
        self._skew = 0
        self.broker = DrilledBroker(caller, site.own)
        self._store = DrilledStore(caller, site.own)
        event_hub = DrilledEventHub(caller, site.log) if site.log else None
        backend = Backend(
            site.own.name,
            self._store,
            self.broker,
            site.noticeboard,
            plan.TIMINGS,
            clock=self._clock,
            random=faults.random,
            hub=None if site.hub is site.own else DrilledStore(caller, site.hub),
            peer=DrilledBroker(caller, site.peer),
            event_hub=event_hub,
            event_hub_commands=site.log.commands if site.log else (),
        )
        self.stamp = stamp = Stamp(backend, site.entities)
        self.skew_clock()
        self._spawn(self._listen, plan.COMMANDS, stamp.consumer.consume)
        self._spawn(self._listen, plan.CHECKS, stamp.healer.consume)
        if event_hub:
            for partition in PARTITIONS[number :: site.size]:
                self._spawn(event_hub.follow, partition, stamp.batches.consume)
        # A lease and a timer run on one instance at a time. With two, each instance has one.
        if number == 0:
            self._spawn(self._follow_feed)
        if number == site.size - 1:
            self._spawn(self._every, plan.TIMER_SECONDS, stamp.sweeper.sweep)
            self._spawn(self._every, plan.TIMER_SECONDS, stamp.eraser.erase_what_is_due)
            self._spawn(self._every, plan.TIMER_SECONDS * 3, stamp.dead_letter_watch.look)

    def _clock(self) -> int:
        return START + int(self._loop.now * SECOND) + self._skew

    def skew_clock(self) -> None:
        faults = self._faults
        if faults.strikes(Fault.CLOCK_SKEW, self.name):
            seconds = faults.random.uniform(-1, 1) * faults.random.choice(plan.SKEW_SECONDS)
            self._skew = round(seconds * SECOND)

    async def request(
        self, work: Callable[[Stamp], Coroutine[Any, Any, Result]], *, only_reads: bool = False
    ) -> Result:
        """Runs a client's request here. To the client, a crash is a dropped connection.

        One that only reads leaves a crash nothing to interrupt, and so needs no task.
        """
        if not self._caller.alive:
            raise Unavailable(f"{self.name} is down")
        try:
            result: Result = await (
                work(self.stamp)
                if only_reads
                else self._loop.create_task(work(self.stamp), context=self._context)
            )
            if self._caller.alive:
                return result
        except asyncio.CancelledError:
            if (client := asyncio.current_task()) and client.cancelling():
                raise
        raise Unavailable(f"{self.name} dropped the connection")

    def stop(self) -> None:
        self._caller.alive = False
        self._loop.cancel_tasks_of(self)

    def _crash(self) -> None:
        self.stop()
        pause = self._faults.random.uniform(*_RESTART_SECONDS)
        self._loop.call_later(pause, self._site.start, self._number)

    def _spawn(self, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
        self._loop.create_task(self._reporting(work, arguments), context=self._context)

    async def _reporting(
        self, work: Callable[..., Awaitable[None]], arguments: Sequence[object]
    ) -> None:
        try:
            await work(*arguments)
        except Exception as error:
            detail = "".join(traceback.format_exception(error))
            self._faults.ledger.violations.append(Violation("nothing raises unexpectedly", detail))

    async def _listen(self, queue: Queue, consume: Callable[[Message], Awaitable[None]]) -> None:
        while True:
            try:
                for delivery in await self.broker.receive(queue, 16, inf):
                    self._spawn(self._deliver, delivery, consume)
            except Unavailable:
                await self._loop.pause(1)

    async def _deliver(
        self, delivery: Delivery, consume: Callable[[Message], Awaitable[None]]
    ) -> None:
        faults, broker = self._faults, self._site.own.broker
        if faults.strikes(Fault.DUPLICATE, self.name, ""):
            await broker.send(delivery.source.path, [delivery.message])
        if faults.strikes(Fault.LOCK_LOSS, self.name, ""):
            await broker.abandon(delivery)
        if faults.strikes(Fault.REORDER, self.name, ""):
            await self._loop.pause(faults.random.uniform(0, _REORDER_SECONDS))
        settle = self.broker.complete
        try:
            await consume(delivery.message)
        except (Unavailable, DeadLetter):
            settle = self.broker.abandon
        with suppress(Unavailable, LockLost):
            await settle(delivery)

    async def _follow_feed(self) -> None:
        site, faults = self._site, self._faults
        while True:
            await self._loop.pause(plan.FEED_POLL_SECONDS)
            try:
                changed, continuation = await self._store.changes(
                    DATA, site.continuation, _FEED_BATCH
                )
            except Unavailable:
                continue
            if not changed:
                await site.own.store.written.wait(plan.TIMER_SECONDS)
                continue
            if faults.strikes(Fault.FEED_LATE, self.name):
                await self._loop.pause(faults.random.uniform(0, _LATE_SECONDS))
            while not faults.strikes(Fault.FEED_SKIP, self.name):
                with suppress(Unavailable):
                    await self.stamp.feed.handle(changed)
                    break
                await self._loop.pause(2)
            if not faults.strikes(Fault.FEED_REPEAT, self.name):
                site.continuation = continuation

    async def _every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        await self._loop.pause(self._faults.random.uniform(0, seconds))
        while True:
            # A timer's failure is only logged, and its next run tries again.
            with suppress(Unavailable, Conflict):
                await work()
            await self._loop.pause(seconds)
