"""The store and the broker as one instance meets them: slow, failing, and a place to crash."""

import asyncio
from collections.abc import Callable, Sequence
from math import inf

import orjson

from stampline.core.errors import Throttled, Unavailable
from stampline.core.ports import Changes, Delivery, Depth, Document, Found, KeyRange, Message, Write
from stampline.core.topology import DATA, Container, Queue, Source
from stampline.local.drill.faults import Faults
from stampline.local.drill.lagging import LONGEST_LAG
from stampline.local.drill.ledger import Commit
from stampline.local.drill.network import Region
from stampline.local.drill.plan import COMMANDS, Fault

# Drawn at every call, so without the detour through `Faults.strikes`.
_CRASH, _THROTTLING = Fault.CRASH, Fault.THROTTLING
_NEAR, _FAR = 0.008, 0.08
_LONGEST_HANG = 6
_STALE_SECONDS = (0.1, 1, LONGEST_LAG)


class Caller:
    """One instance, as far as its calls are concerned."""

    def __init__(self, name: str, stamp: str, faults: Faults, crash: Callable[[], None]) -> None:
        self.name = name
        self.stamp = stamp
        self.faults = faults
        self.alive = True
        self._crash = crash

    def step(self) -> None:
        faults = self.faults
        if self.alive and faults.draw() < faults.chances[_CRASH]:
            faults.note(_CRASH, self.name)
            self._crash()
        if not self.alive:
            raise asyncio.CancelledError

    async def reach(self, stamp: str, outage: Fault, subject: str | None = None) -> None:
        """Returns when the call has arrived at that stamp's service, and will be carried out."""
        faults = self.faults
        self.step()
        await faults.loop.pause((_NEAR if stamp == self.stamp else _FAR) * faults.draw())
        if not self.can_reach(stamp, outage):
            if faults.random.random() < 0.3:
                await faults.loop.pause(faults.random.uniform(0, _LONGEST_HANG))
            raise Unavailable(f"{stamp} is out of reach")
        if faults.draw() < faults.chances[_THROTTLING]:
            faults.note(_THROTTLING, self.name, subject or "")
            raise Throttled(f"{stamp} is throttling")

    def can_reach(self, stamp: str, outage: Fault) -> bool:
        faults = self.faults
        if stamp == faults.ledger.lost_stamp and outage is Fault.BROKER_OUTAGE:
            return False
        return not faults.outages or (
            (outage, stamp) not in faults.outages and faults.connects(self.stamp, stamp)
        )

    def hear_back(self, subject: str) -> None:
        """After a write that was stored."""
        self.step()
        if self.faults.strikes(Fault.UNKNOWN_OUTCOME, self.name, subject):
            raise Unavailable("the answer was lost")


class DrilledStore:
    replicated = True

    def __init__(self, caller: Caller, region: Region) -> None:
        self.region = region.name
        self._caller = caller
        self._faults = caller.faults
        self._store = region.store
        self._keeper = region.keeper
        # Session consistency: within a partition, an instance never sees less than it has seen.
        self._seen_until: dict[str | None, float] = {}

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        await self._caller.reach(self.region, Fault.STORE_OUTAGE, partition)
        time = self._view(partition)
        if time == self._faults.loop.now:
            return Found(self._keeper.get(container.name, partition, ids, 0), None)
        return Found(self._keeper.get_as_of(time, container.name, partition, ids), None)

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        await self._caller.reach(self.region, Fault.STORE_OUTAGE, within.partition)
        time = self._view(within.partition)
        if time == self._faults.loop.now:
            return await self._store.scan(container, within, limit)
        return self._keeper.scan_as_of(time, container.name, within, limit, container.partition_key)

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        await self._caller.reach(self.region, Fault.STORE_OUTAGE, partition)
        now = self._faults.loop.now
        ids = [write.document["id"] for write in writes]
        replaced = self._keeper.get(container.name, partition, ids, 0)
        await self._store.commit(container, partition, writes)
        if container is DATA:
            commit = Commit(now, self.region, self._caller.name, writes, replaced)
            self._faults.ledger.commits.append(commit)
        self._caller.hear_back(partition)
        self._seen_until[partition] = now

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        await self._caller.reach(self.region, Fault.STORE_OUTAGE)
        return await self._store.changes(container, continuation, limit)

    async def head(self, container: Container) -> str:
        await self._caller.reach(self.region, Fault.STORE_OUTAGE)
        return await self._store.head(container)

    def _view(self, partition: str | None) -> float:
        """The time as of which a read sees the region."""
        faults = self._faults
        time = faults.loop.now
        if faults.strikes(Fault.STALE_READ, self._caller.name, partition or ""):
            time -= faults.random.uniform(0, faults.random.choice(_STALE_SECONDS))
            time = max(time, self._seen_until.get(partition, 0))
        self._seen_until[partition] = time
        return time


class DrilledBroker:
    def __init__(self, caller: Caller, region: Region) -> None:
        self._caller = caller
        self._stamp = region.name
        self._broker = region.broker
        self.failed_at = -inf

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        if destination != COMMANDS.name:
            await self._caller.reach(self._stamp, Fault.BROKER_OUTAGE)
            await self._broker.send(destination, messages)
            self._caller.hear_back("")
            return
        envelopes = [orjson.loads(message.body) for message in messages]
        operation = envelopes[0]["operation"]
        try:
            await self._caller.reach(self._stamp, Fault.BROKER_OUTAGE, operation)
            await self._broker.send(destination, messages)
            for envelope in envelopes:
                content = self._caller.faults.ledger.content_of(envelope)
                content.held_by.add(self._stamp)
                content.accepted_at.add(envelope["acceptedAt"])
            self._caller.hear_back(operation)
        except (Unavailable, asyncio.CancelledError):
            self.failed_at = self._caller.faults.loop.now
            for envelope in envelopes:
                self._caller.faults.ledger.content_of(envelope).kept_from.add(self._stamp)
            raise

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        """Messages that are on their way when an outage begins stay locked, and come again."""
        self._require_reach()
        deliveries = await self._broker.receive(source, limit, wait)
        self._require_reach()
        return deliveries

    async def complete(self, delivery: Delivery) -> None:
        self._require_reach()
        await self._broker.complete(delivery)

    async def abandon(self, delivery: Delivery) -> None:
        self._require_reach()
        await self._broker.abandon(delivery)

    async def renew(self, delivery: Delivery) -> None:
        self._require_reach()
        await self._broker.renew(delivery)

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        await self._caller.reach(self._stamp, Fault.BROKER_OUTAGE)
        return await self._broker.peek(source, start, limit)

    async def depth(self, queue: Queue) -> Depth:
        await self._caller.reach(self._stamp, Fault.BROKER_OUTAGE)
        return await self._broker.depth(queue)

    def _require_reach(self) -> None:
        self._caller.step()
        if not self._caller.can_reach(self._stamp, Fault.BROKER_OUTAGE):
            raise Unavailable(f"{self._stamp} is out of reach")
