"""Three stamps whose replication, feeds and checks move only when the test says so."""

import time
from contextlib import closing
from random import Random
from typing import NamedTuple

from catalog import api
from catalog.items import UpdateItem
from catalog.ratings import AddRating, rating_totals
from stampline.adapters.embedded.memory import MemoryKeeper
from stampline.adapters.embedded.replica import Replica
from stampline.adapters.embedded.replication import Replication
from stampline.core.clock import SECOND
from tests.support.accounts import accounts
from tests.support.pipeline import ITEM, Pipeline, Time, rating, save_item


class Regions:
    def __init__(self, entities=(*api.entities, accounts)):
        self.clock = Time()
        random, keepers = Random(0), map(MemoryKeeper, ["hub", "east", "west"])
        self.replication = Replication(
            [Replica(keeper, number, random, self.clock) for number, keeper in enumerate(keepers)]
        )
        hub = self.replication.replicas[0]
        self.stamps = [
            Pipeline(entities, name=store.region, store=store, clock=self.clock, hub=hub)
            for store in self.replication.replicas
        ]
        self.hub, self.east, self.west = self.stamps
        # A stamp that is lost is taken off this list. Its region still replicates.
        self.running = list(self.stamps)

    def close(self):
        for stamp in self.stamps:
            stamp.close()

    async def replicate(self, only=lambda change: True):
        """Changes that `only` refuses stay on their way, for a later call."""
        for link in self.replication.links:
            link.rewind()
            for change in filter(only, link.take()):
                await link.deliver(change)
            await self.replication.trim(link.source)

    async def pass_time(self, seconds, only=lambda change: True, step=1):
        for _ in range(round(seconds / step)):
            await self.replicate(only)
            for stamp in self.running:
                await stamp.follow_feed()
                await stamp.run_due_checks()
            self.clock.now += round(step * SECOND)

    async def everywhere(self, read):
        """What `read` gives, once it is known to be the same in every region."""
        first, *others = [await read(stamp) for stamp in self.stamps]
        assert others == [first, first]
        return first

    async def heals(self):
        return sum([await stamp.total("heals") for stamp in self.stamps])


class HealingCost(NamedTuple):
    records_read: int
    store_calls: int
    seconds: float


async def heal_after_history(records):
    """One conflicting edit and one doubled vote, on an item with that many edits and votes."""
    with closing(Regions()) as regions:
        hub, east, west = regions.stamps
        await hub.send(ITEM, save_item())
        for start in range(0, records, 50):
            for number in range(start, start + 50):
                await hub.accept(ITEM, UpdateItem(price=number))
                await hub.accept(rating(f"r{number}"), AddRating(rating=1))
            await hub.run()
            await regions.pass_time(5, step=2.5)
        await regions.pass_time(60)

        for stamp, edit in [(east, UpdateItem(price=1)), (west, UpdateItem(name="Urn"))]:
            await stamp.send(ITEM, edit)
            await stamp.send(rating("twice"), AddRating(rating=1), operation="twice")
        for stamp in regions.stamps:
            stamp.store.reset()
        started = time.process_time()
        await regions.pass_time(60, step=4)
        cost = HealingCost(
            sum(stamp.store.scanned for stamp in regions.stamps),
            sum(stamp.store.calls.total() for stamp in regions.stamps),
            time.process_time() - started,
        )
        item = await regions.everywhere(lambda stamp: stamp.state(ITEM))
        sums = await regions.everywhere(lambda stamp: stamp.reads.sums(rating_totals, ITEM.id))
        assert (item.name, item.price, sums["votes"]) == ("Urn", 1, records + 1)
        return cost


def is_record(change):
    return change.document is not None and change.document["kind"] == "record"
