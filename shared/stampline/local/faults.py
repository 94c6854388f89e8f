"""Faults that a local stamp can be given, put between the app and its real store and broker."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from random import Random

from stampline.core.errors import Throttled, Unavailable
from stampline.core.ports import (
    Broker,
    Changes,
    Delivery,
    Depth,
    Document,
    EventHub,
    Found,
    KeyRange,
    Message,
    Store,
    Write,
)
from stampline.core.topology import Container, Queue, Source

_THROTTLED_SHARE = 0.3


class Fault(StrEnum):
    STORE_DOWN = "store-down"
    STORE_THROTTLED = "store-throttled"
    BROKER_DOWN = "broker-down"
    CONSUMER_STOPPED = "consumer-stopped"
    RELAY_STOPPED = "relay-stopped"
    FEED_SKIPS = "feed-skips"
    HANDLER_RAISES = "handler-raises"
    REGION_ISOLATED = "region-isolated"


class Faults:
    def __init__(self) -> None:
        self.active: frozenset[Fault] = frozenset()
        self._changed = asyncio.Event()

    def replace(self, faults: Iterable[Fault]) -> None:
        self.active = frozenset(faults)
        self._changed.set()
        self._changed.clear()

    async def until_clear(self, fault: Fault) -> None:
        while fault in self.active:
            await self._changed.wait()

    def is_cut_off_from(self, other: "Faults") -> bool:
        return other is not self and Fault.REGION_ISOLATED in self.active | other.active

    def replicates_with(self, other: "Faults") -> bool:
        return (self.active | other.active).isdisjoint((Fault.REGION_ISOLATED, Fault.STORE_DOWN))


class FaultyStore:
    def __init__(self, store: Store, faults: Faults, caller: Faults | None = None) -> None:
        """`faults` are those of the store's stamp, and `caller` those of another that uses it."""
        self.region = store.region
        self._store = store
        self._faults = faults
        self._caller = caller or faults
        self._random = Random()

    @property
    def replicated(self) -> bool:
        return self._store.replicated

    @property
    def _reached(self) -> Store:
        if not (self._faults.active or self._caller.active):
            return self._store
        if self._caller.is_cut_off_from(self._faults):
            raise Unavailable(f"the store in {self.region} is out of reach (a local fault)")
        if Fault.STORE_DOWN in self._faults.active:
            raise Unavailable("the store is down (a local fault)")
        if (
            Fault.STORE_THROTTLED in self._faults.active
            and self._random.random() < _THROTTLED_SHARE
        ):
            raise Throttled("the store is throttling (a local fault)")
        return self._store

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        return await self._reached.read(container, partition, ids, session)

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        store = self._reached
        # A bug in a workload's handler would spare the probe, whose records expire.
        if Fault.HANDLER_RAISES in self._caller.active and any(
            document.get("kind") == "record" and "ttl" not in document for _, document, _ in writes
        ):
            raise RuntimeError("the handler raised (the local fault handler-raises)")
        await store.commit(container, partition, writes)

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        return await self._reached.scan(container, within, limit, session)

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        return await self._reached.changes(container, continuation, limit)

    async def head(self, container: Container) -> str:
        return await self._reached.head(container)


class FaultyBroker:
    def __init__(self, broker: Broker, faults: Faults, caller: Faults | None = None) -> None:
        self._broker = broker
        self._faults = faults
        self._caller = caller or faults

    @property
    def _reached(self) -> Broker:
        if not (self._faults.active or self._caller.active):
            return self._broker
        if self._caller.is_cut_off_from(self._faults):
            raise Unavailable("the peer's broker is out of reach (a local fault)")
        if Fault.BROKER_DOWN in self._faults.active:
            raise Unavailable("the broker is down (a local fault)")
        return self._broker

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        await self._reached.send(destination, messages)

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        return await self._reached.receive(source, limit, wait)

    async def complete(self, delivery: Delivery) -> None:
        await self._reached.complete(delivery)

    async def abandon(self, delivery: Delivery) -> None:
        await self._reached.abandon(delivery)

    async def renew(self, delivery: Delivery) -> None:
        await self._reached.renew(delivery)

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        return await self._reached.peek(source, start, limit)

    async def depth(self, queue: Queue) -> Depth:
        return await self._reached.depth(queue)


class FaultyEventHub:
    def __init__(self, event_hub: EventHub, faults: Faults) -> None:
        self._event_hub = event_hub
        self._faults = faults

    @property
    def _reached(self) -> EventHub:
        if Fault.BROKER_DOWN in self._faults.active:
            raise Unavailable("the event hub is down (a local fault)")
        return self._event_hub

    async def send(self, key: str, bodies: Sequence[bytes]) -> None:
        await self._reached.send(key, bodies)

    async def partitions(self) -> Mapping[str, range]:
        return await self._reached.partitions()
