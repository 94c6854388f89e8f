from collections import deque
from functools import partial
from itertools import count

import pytest

from catalog.items import UpdateItem
from stampline.core import receipts, sweeper
from stampline.core.clock import SECOND
from stampline.core.errors import Throttled, Unavailable
from stampline.core.ports import Changes
from stampline.core.sweeper import outbox_lag
from stampline.core.topology import DATA
from stampline.local.faults import Fault
from tests.support.accounts import ACCOUNT, Deposit
from tests.support.pipeline import ITEM, TIMINGS, Pipeline


async def sweep_for(pipeline, seconds):
    for _ in range(round(seconds / 10)):
        await pipeline.stamp.sweeper.sweep()
        pipeline.now += 10 * SECOND


async def amounts(pipeline):
    return [event["data"]["amount"] for event in await pipeline.published()]


async def test_nothing_is_resent_when_all_is_well_whoever_sees_a_change_first(pipeline):
    for amount in range(1, 30):
        await pipeline.send(ACCOUNT, Deposit(amount=amount))
        await sweep_for(pipeline, amount % 3 * 10)
        await pipeline.follow_feed()
    await sweep_for(pipeline, 2 * TIMINGS.sweep_grace)
    assert await amounts(pipeline) == list(range(1, 30))
    assert await outbox_lag(pipeline.backend) == 0


async def test_a_skipped_batch_is_published_once_after_the_grace_and_shows_as_lag(pipeline):
    await pipeline.send(ACCOUNT, Deposit(amount=1))
    await pipeline.follow_feed(skip=True)
    await pipeline.send(ACCOUNT, Deposit(amount=2))
    await pipeline.follow_feed()
    await sweep_for(pipeline, 60)
    assert (await amounts(pipeline), await outbox_lag(pipeline.backend)) == ([2], 50)

    pipeline.restart()
    await sweep_for(pipeline, 2 * TIMINGS.sweep_grace)
    assert (await amounts(pipeline), await outbox_lag(pipeline.backend)) == ([2, 1], 0)
    assert await pipeline.total("swept") == 1


async def test_a_sweep_that_cannot_send_forgets_nothing(pipeline):
    await pipeline.send(ACCOUNT, Deposit(amount=1))
    pipeline.faults.replace([Fault.BROKER_DOWN])
    with pytest.raises(Unavailable):
        await sweep_for(pipeline, 2 * TIMINGS.sweep_grace)
    assert await outbox_lag(pipeline.backend) >= TIMINGS.sweep_grace
    pipeline.faults.replace([])
    await sweep_for(pipeline, 10)
    assert await amounts(pipeline) == [1]


async def test_a_store_that_throttles_some_reads_does_not_stop_the_sweeper(pipeline, monkeypatch):
    for amount in range(1, 101):
        await pipeline.accept(ACCOUNT._replace(id=f"a{amount}"), Deposit(amount=amount))
    await pipeline.run()
    read, reads = pipeline.raw_store.read, count(1)

    async def throttling(container, *arguments):
        if container is DATA and next(reads) % 10 == 0:
            raise Throttled("one read in ten")
        return await read(container, *arguments)

    monkeypatch.setattr(pipeline.raw_store, "read", throttling)
    await sweep_for(pipeline, TIMINGS.sweep_grace + 50)
    assert sorted(await amounts(pipeline)) == list(range(1, 101))


async def test_a_dead_trigger_is_replaced_with_bounded_state_and_one_grace(pipeline, monkeypatch):
    monkeypatch.setattr(sweeper, "_MAX_SUSPECTS", 20)
    monkeypatch.setattr(sweeper, "_PAGE", 10)
    for amount in range(1, 200):
        await pipeline.accept(ACCOUNT, Deposit(amount=amount))
    await pipeline.run()
    await sweep_for(pipeline, 20)
    assert 20 <= len((await pipeline.stamp.sweeper._place())["suspects"]) < 30
    await sweep_for(pipeline, TIMINGS.sweep_grace)
    assert await amounts(pipeline) == list(range(1, 200))


@pytest.mark.parametrize("trigger_dead_for", [0, 400])
async def test_a_feed_that_never_runs_dry_causes_no_resending(
    pipeline, monkeypatch, trigger_dead_for
):
    monkeypatch.setattr(sweeper, "_PAGES_PER_SWEEP", 5)
    monkeypatch.setattr(receipts, "_MAX_LISTED", 60)
    monkeypatch.setattr(receipts, "pages", partial(receipts.pages, size=5))
    changes, sent = pipeline.store.changes, []
    revived_at = pipeline.now + trigger_dead_for * SECOND

    async def after_another_write(*arguments):
        sent.append(len(sent) + 1)
        await pipeline.send(ACCOUNT, Deposit(amount=sent[-1]))
        await pipeline.follow_feed(skip=pipeline.now < revived_at)
        return await changes(*arguments)

    pipeline.store.changes = after_another_write
    await sweep_for(pipeline, trigger_dead_for)
    before = len(sent)
    await sweep_for(pipeline, 4 * TIMINGS.sweep_grace)
    published = await amounts(pipeline)
    assert ({*published}, [each for each in published if each > before]) == ({*sent}, sent[before:])


class RangedFeed:
    """A feed whose ranges take turns, as Cosmos DB's do, each with a trigger of its own."""

    def __init__(self, pipeline, count):
        self._pipeline, self._place = pipeline, None
        self._ranges = [[] for _ in range(count)]
        self._unrelayed = [deque() for _ in range(count)]
        self.sent = 0
        pipeline.store.changes = self._changes

    async def write(self, number):
        self.sent += 1
        await self._pipeline.send(ACCOUNT._replace(id=f"a{number}"), Deposit(amount=self.sent))
        documents, self._place = await self._pipeline.raw_store.changes(DATA, self._place, 9)
        (record,) = [each for each in documents if each.get("events")]
        self._ranges[number].append(record)
        self._unrelayed[number].append(record)

    async def relay(self, number, lag):
        waiting = self._unrelayed[number]
        while waiting and waiting[0]["acceptedAt"] + lag * SECOND <= self._pipeline.now:
            await self._pipeline.stamp.feed.handle([waiting.popleft()])

    async def _changes(self, container, continuation, limit):
        start = [(number, 0) for number in range(len(self._ranges))]
        places = deque(continuation if isinstance(continuation, list) else start)
        for _ in self._ranges:
            number, at = places.popleft()
            documents = self._ranges[number][at : at + limit]
            places.append((number, at + len(documents)))
            if documents:
                break
        return Changes(documents, [*places])


@pytest.mark.parametrize(("ranges", "lag", "pages"), [(2, 80, 200), (8, 110, 200), (2, 0, 2)])
async def test_nothing_is_resent_when_the_feeds_ranges_are_out_of_step(
    pipeline, monkeypatch, ranges, lag, pages
):
    """The first is busy. Either its trigger lags, or the sweeper falls behind in it."""
    monkeypatch.setattr(sweeper, "_PAGE", 5)
    monkeypatch.setattr(sweeper, "_MAX_SUSPECTS", 20)
    monkeypatch.setattr(sweeper, "_PAGES_PER_SWEEP", pages)
    feed = RangedFeed(pipeline, ranges)
    for second in range(700):
        for number in range(ranges):
            if second < 300 and second % (10 if number else 2 if lag else 1) == 0:
                await feed.write(number)
            await feed.relay(number, 0 if number else lag)
        if second % 10 == 0:
            await pipeline.stamp.sweeper.sweep()
        pipeline.now += SECOND
    assert sorted(await amounts(pipeline)) == list(range(1, feed.sent + 1))


async def test_a_sweeper_that_is_far_behind_resends_nothing_as_it_catches_up(pipeline, monkeypatch):
    monkeypatch.setattr(sweeper, "_PAGES_PER_SWEEP", 2)
    monkeypatch.setattr(sweeper, "_PAGE", 2)
    monkeypatch.setattr(receipts, "_MAX_LISTED", 20)
    monkeypatch.setattr(receipts, "pages", partial(receipts.pages, size=5))
    for amount in range(1, 100):
        await pipeline.send(ACCOUNT, Deposit(amount=amount))
        await pipeline.follow_feed()
        pipeline.now += 30 * SECOND
    await sweep_for(pipeline, 4 * TIMINGS.sweep_grace)
    assert await amounts(pipeline) == list(range(1, 100))


async def test_a_new_stamp_sweeps_its_first_commit_but_no_history(pipeline):
    await pipeline.send(ACCOUNT, Deposit(amount=1))
    added = Pipeline(pipeline.stamp.entities.values(), name="added", store=pipeline.raw_store)
    await added.send(ACCOUNT, Deposit(amount=2))
    await sweep_for(added, 2 * TIMINGS.sweep_grace)
    assert await amounts(added) == [2]
    added.close()


async def test_a_conflict_that_every_trigger_skipped_is_still_healed_and_published(regions):
    await regions.east.send(ITEM, UpdateItem(price=99))
    await regions.west.send(ITEM, UpdateItem(name="Urn"))
    await regions.replicate()
    for stamp in regions.stamps:
        await stamp.follow_feed(skip=True)
    await regions.pass_time(60)
    assert (await regions.hub.state(ITEM)).price == 10

    await sweep_for(regions.east, TIMINGS.sweep_grace + 20)
    await regions.pass_time(60)
    item = await regions.everywhere(lambda stamp: stamp.state(ITEM))
    assert (item.name, item.price) == ("Urn", 99)
    assert len(await regions.east.published()) == 3


async def test_a_record_that_replicates_long_after_it_was_written_is_swept(regions):
    await regions.east.send(ITEM, UpdateItem(price=99))
    await sweep_for(regions.hub, 3 * TIMINGS.sweep_grace)
    await regions.replicate()
    await sweep_for(regions.hub, TIMINGS.sweep_grace + 20)
    assert [event["type"] for event in await regions.hub.published()] == [
        "ItemCreated",
        "ItemUpdated",
    ]
