import asyncio

import pytest

from stampline.core.group_commit import GroupCommit


class Recorder:
    def __init__(self, **options):
        self.groups = []
        self.may_finish = asyncio.Event()
        self.commit = GroupCommit(self._flush, **options)

    async def _flush(self, key, items):
        self.groups.append((key, items))
        await self.may_finish.wait()
        if "fails all" in items:
            raise OSError("all")
        return [ValueError(item) if item == "fails alone" else item * 2 for item in items]

    async def submit(self, *items, key="k"):
        futures = [self.commit.submit(key, item) for item in items]
        for _ in range(5):
            await asyncio.sleep(0)
        return futures


async def test_what_arrives_during_a_flush_shares_the_next_up_to_the_limit():
    recorder = Recorder(limit=3)
    futures = await recorder.submit(1) + await recorder.submit(2, 3) + await recorder.submit(4, 5)
    assert recorder.groups == [("k", [1])]
    recorder.may_finish.set()
    assert await asyncio.gather(*futures) == [2, 4, 6, 8, 10]
    assert [items for _, items in recorder.groups] == [[1], [2, 3, 4], [5]]


async def test_keys_and_lanes_flush_side_by_side():
    recorder = Recorder(limit=2, lanes=2)
    futures = await recorder.submit(1, 2, 3, 4, 5) + await recorder.submit(6, key="other")
    assert recorder.groups == [("k", [1, 2]), ("k", [3, 4]), ("other", [6])]
    recorder.may_finish.set()
    assert await asyncio.gather(*futures) == [2, 4, 6, 8, 10, 12]


async def test_a_failure_reaches_only_those_it_concerns():
    recorder = Recorder(limit=2)
    recorder.may_finish.set()
    futures = await recorder.submit(1, "fails all", "fails alone", 2)
    outcomes = await asyncio.gather(*futures, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [OSError, OSError, ValueError, int]


async def test_a_caller_that_gives_up_disturbs_nobody_and_is_not_flushed_later():
    recorder = Recorder(limit=2)
    flushing, neighbour, waiting = await recorder.submit(1, 2, 3)
    flushing.cancel()
    waiting.cancel()
    recorder.may_finish.set()
    assert await neighbour == 4
    assert await asyncio.gather(*await recorder.submit(4)) == [8]
    assert [items for _, items in recorder.groups] == [[1, 2], [4]]
    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_it_works_on_a_loop_that_starts_tasks_eagerly():
    # Python 3.11 has no such loop.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    recorder = Recorder(limit=2)
    futures = await recorder.submit(1, 2, 3)
    recorder.may_finish.set()
    assert await asyncio.wait_for(asyncio.gather(*futures), 5) == [2, 4, 6]
