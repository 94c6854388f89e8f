"""The regions, and the replication between them."""

import asyncio
from functools import partial
from typing import NamedTuple

from stampline.adapters.embedded.replica import Replica
from stampline.adapters.embedded.replication import Link, Replication
from stampline.adapters.embedded.versions import Change
from stampline.local.drill.broker import MemoryBroker
from stampline.local.drill.faults import Faults
from stampline.local.drill.lagging import RememberingKeeper
from stampline.local.drill.plan import CHECKS, COMMANDS, STAMPS, SUBSCRIBER, Fault

_LAG = (0.02, 0.4)
_SPLIT_SECONDS = (1, 4, 20)


class Region(NamedTuple):
    """The services that one stamp has near it."""

    name: str
    keeper: RememberingKeeper
    store: Replica
    broker: MemoryBroker


class Network:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        loop = faults.loop
        self.regions = []
        for number, name in enumerate(STAMPS):
            keeper = RememberingKeeper(name, loop.time)
            store = Replica(keeper, number, faults.random, loop.clock)
            store.reaches_hub = partial(faults.connects, name, STAMPS[0])
            broker = MemoryBroker((COMMANDS, CHECKS, SUBSCRIBER), loop.clock)
            self.regions.append(Region(name, keeper, store, broker))
        self._links = Replication([region.store for region in self.regions]).links
        self._logged = {link: asyncio.Event() for link in self._links}
        for region in self.regions:
            region.store.on_logged = partial(self._on_logged, region.store)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for link in self._links:
                tasks.create_task(self._carry(link, tasks))

    @property
    def is_settled(self) -> bool:
        return all(link.is_settled or self._is_lost(link) for link in self._links)

    def _on_logged(self, source: Replica) -> None:
        for link, logged in self._logged.items():
            if link.source is source:
                logged.set()

    async def _carry(self, link: Link, tasks: asyncio.TaskGroup) -> None:
        faults, where = self._faults, f"{link.source.region} to {link.target.region}"
        while await self._logged[link].wait():
            self._logged[link].clear()
            together = []
            for change in link.take():
                if faults.strikes(Fault.SPLIT_BATCH, where, change.id):
                    seconds = faults.random.uniform(0, faults.random.choice(_SPLIT_SECONDS))
                    tasks.create_task(self._deliver(link, [change], seconds))
                else:
                    together.append(change)
            await self._deliver(link, together, faults.random.uniform(*_LAG))

    async def _deliver(self, link: Link, changes: list[Change], seconds: float) -> None:
        await self._faults.loop.pause(seconds)
        while not self._faults.connects(link.source.region, link.target.region):
            await self._faults.loop.pause(self._faults.random.uniform(0.5, 1.5))
        if changes and not self._is_lost(link):
            await link.deliver(*changes)

    def _is_lost(self, link: Link) -> bool:
        return self._faults.ledger.lost_region in (link.source.region, link.target.region)
