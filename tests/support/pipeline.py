"""The core in memory, stepped by hand on a clock that the test owns."""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

from catalog import api
from catalog.comments import comments
from catalog.items import SaveItem, items
from catalog.ratings import ratings
from stampline.adapters.embedded.memory import MemoryKeeper
from stampline.adapters.embedded.store import EmbeddedStore
from stampline.adapters.sqlite.broker import SqliteBroker
from stampline.core.backend import Backend, Timings
from stampline.core.clock import SECOND
from stampline.core.entity import Ref
from stampline.core.errors import DeadLetter, LockLost
from stampline.core.intake import Submission
from stampline.core.stamp import Stamp
from stampline.core.status import Ticket, status_of
from stampline.core.topology import CHECKS, COMMANDS, DATA, QUEUES, DeadLetters
from stampline.local.controls import EVENT_LOG
from stampline.local.embedded import MemoryNoticeboard
from stampline.local.faults import Faults, FaultyBroker, FaultyStore

START = 1_800_000_000 * SECOND
# The one pause that is slept through is the first back-off. Every other is skipped over.
TIMINGS = Timings(
    first_back_off=0.0001, longest_back_off=60, grace=600, patience=3600, counts_saved_every=0
)

ITEM = Ref(items, "kettle")


def comment(id, item=ITEM):
    return Ref(comments, id, item.id)


def rating(id, item=ITEM):
    return Ref(ratings, id, item.id)


def save_item(**fields):
    return SaveItem(**{"name": "Kettle", "description": "Boils.", "price": 10, **fields})


class Counted:
    """Counts the calls that reach a store, and the documents that its scans return."""

    def __init__(self, store):
        self.region = store.region
        self.replicated = store.replicated
        self.calls = Counter()
        self.scanned = 0
        self._store = store

    def __getattr__(self, name):
        async def call(*arguments):
            self.calls[name] += 1
            result = await getattr(self._store, name)(*arguments)
            self.scanned += len(result) if name == "scan" else 0
            return result

        return call

    def reset(self):
        self.calls.clear()
        self.scanned = 0


class Time:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


class Pipeline:
    def __init__(self, entities=api.entities, *, name="test", store=None, clock=None, hub=None):
        self.clock = clock or Time()
        self.faults = Faults()
        self.raw_store = store or EmbeddedStore(MemoryKeeper(name), self.clock)
        self.broker = SqliteBroker(":memory:", (*QUEUES, EVENT_LOG), self.clock)
        self.store = Counted(FaultyStore(self.raw_store, self.faults))
        self._entities = entities
        self._continuation = None
        broker = FaultyBroker(self.broker, self.faults)
        self.backend = Backend(
            name, self.store, broker, MemoryNoticeboard(), TIMINGS, self.clock, Random(name), hub
        )
        self.restart()

    def restart(self, **changes):
        self.backend = replace(self.backend, **changes)
        self.stamp = Stamp(self.backend, self._entities)
        self.reads = self.stamp.reads

    @property
    def now(self):
        return self.clock.now

    @now.setter
    def now(self, time):
        self.clock.now = time

    def close(self):
        self.broker.close()

    async def accept(self, ref, command, operation=None, **options):
        self.now += 10
        submission = Submission(ref, command, operation or self.backend.new_id(), **options)
        return Ticket.of((await self.stamp.intake.accept(submission))[0])

    async def send(self, ref, command, **options):
        """Accepts a command and lets the queue run dry, and gives its status."""
        ticket = await self.accept(ref, command, **options)
        await self.run()
        return await self.status(ticket)

    async def take_all(self):
        """Empties the queue, for a test that delivers the messages its own way."""
        deliveries = await self.broker.receive(COMMANDS, 1_000_000, 0)
        await asyncio.gather(*map(self.broker.complete, deliveries))
        return [delivery.message for delivery in deliveries]

    async def run(self, seconds=None):
        """Consumes as the trigger does, until nothing is queued or `seconds` have passed."""
        end = self.now + (seconds or 0) * SECOND
        while waiting := await self.broker.peek(COMMANDS, 0, 1):
            if deliveries := await self.broker.receive(COMMANDS, 100, 0):
                await asyncio.gather(*map(self._deliver, deliveries))
            elif seconds is not None and waiting[0].enqueued_at > end:
                return
            else:
                self.now = max(self.now, waiting[0].enqueued_at)

    async def _deliver(self, delivery):
        try:
            await self.stamp.consumer.consume(delivery.message)
        except DeadLetter:
            settle = self.broker.abandon
        else:
            settle = self.broker.complete
        # Another stamp may have moved the shared clock past the lock, and then it comes again.
        with suppress(LockLost):
            await settle(delivery)

    async def status(self, ticket):
        return await status_of(self.backend, ticket)

    async def state(self, ref):
        found = await self.reads.get(ref)
        return found and found.stored.state

    async def dead_letters(self):
        return await self.broker.peek(DeadLetters(COMMANDS), 0, 250)

    async def follow_feed(self, *, skip=False):
        """Hands what is new to the feed's function, as the trigger does unless it loses a batch."""
        while True:
            documents, self._continuation = await self.raw_store.changes(
                DATA, self._continuation, 100
            )
            if not documents:
                return
            if not skip:
                await self.stamp.feed.handle(documents)

    async def run_due_checks(self):
        while deliveries := await self.broker.receive(CHECKS, 1, 0):
            await self.stamp.healer.consume(deliveries[0].message)
            await self.broker.complete(deliveries[0])

    async def published(self):
        events, start = [], 0
        while page := await self.broker.peek(EVENT_LOG, start, 250):
            events += [json.loads(each.message.body) for each in page]
            start = page[-1].sequence + 1
        return events

    async def events(self):
        """Relays what is new, and gives everything that the topic has received."""
        await self.follow_feed()
        return await self.published()

    async def total(self, counter):
        # The count is saved in the background.
        for _ in range(20):
            await asyncio.sleep(0)
        return (await self.stamp.counters.totals())[counter]

    async def everything_stored(self):
        return (await self.raw_store.changes(DATA, None, 1_000_000)).documents
