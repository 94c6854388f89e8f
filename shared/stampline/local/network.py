"""Drives replication between local regions, with short delays, as far as their faults allow."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from random import Random

from stampline.adapters.embedded.replica import Replica
from stampline.adapters.embedded.replication import Link, Replication
from stampline.core.errors import Unavailable
from stampline.local.regions import Region

log = logging.getLogger(__name__)

_CHANGES_AT_ONCE = 1000
# In seconds.
_DELAY = (0.005, 0.025)
_PAUSE = 0.2
_TRIM_EVERY = 1


class Network:
    """With one region it does nothing."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self._faults = [region.faults for region in regions]
        self._random = Random()
        replicas = [region.store for region in regions if isinstance(region.store, Replica)]
        for replica in replicas:
            replica.reaches_hub = partial(self._is_open, replica, replicas[0])
        self._replication = Replication(replicas) if replicas else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            tasks = []
            if replication := self._replication:
                tasks += [group.create_task(self._carry(link)) for link in replication.links]
                tasks.append(group.create_task(self._trim(replication)))
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()

    async def until_settled(self) -> None:
        """Until every region has what was written before this call."""
        for link in self._replication.links if self._replication else ():
            logged = link.source.logged
            while link.delivered < logged:
                await link.target.written.wait(_PAUSE)

    def _is_open(self, one: Replica, other: Replica) -> bool:
        return self._faults[one.number].replicates_with(self._faults[other.number])

    async def _carry(self, link: Link) -> None:
        while True:
            try:
                if self._is_open(link.source, link.target) and not link.is_settled:
                    await self._carry_some(link)
                else:
                    await link.source.written.wait(_PAUSE)
            except Unavailable as error:
                log.warning("Replication to %s failed: %s", link.target.region, error)
                await asyncio.sleep(1)

    async def _carry_some(self, link: Link) -> None:
        """Shuffled and in two parts, so that a batch's documents arrive apart."""
        link.rewind()
        changes = link.take(_CHANGES_AT_ONCE)
        self._random.shuffle(changes)
        for part in filter(None, (changes[::2], changes[1::2])):
            await asyncio.sleep(self._random.uniform(*_DELAY))
            if self._is_open(link.source, link.target):
                await link.deliver(*part)

    async def _trim(self, replication: Replication) -> None:
        while True:
            await asyncio.sleep(_TRIM_EVERY)
            for replica in replication.replicas:
                with suppress(Unavailable):
                    await replication.trim(replica)
