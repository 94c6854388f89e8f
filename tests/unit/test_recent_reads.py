"""The SQLite store remembers what it read. Nobody may be able to tell."""

import asyncio
from contextlib import closing
from random import Random

import pytest

from stampline.adapters.embedded.memory import MemoryKeeper
from stampline.adapters.embedded.store import EmbeddedStore
from stampline.adapters.sqlite import recent
from stampline.core.clock import SECOND
from stampline.core.errors import Conflict, Unavailable
from stampline.core.ports import KeyRange, Write
from stampline.core.saving import own_fields
from stampline.core.topology import DATA
from tests.support.pipeline import Time
from tests.support.sqlite_store import SqliteStore
from tests.unit.test_sqlite import hold_the_disk

ALL = KeyRange("k", "", "z")


def put(store, id, **fields):
    return store.commit(DATA, "p", [Write("upsert", {"id": id, "partition": "p", **fields})])


async def seen(store):
    found = (await store.read(DATA, "p", ["a"])).documents.values()
    return [each["n"] for each in found], [each["n"] for each in await store.scan(DATA, ALL, 9)]


@pytest.fixture
async def store(tmp_path):
    with closing(SqliteStore(tmp_path / "a.db")) as store:
        await put(store, "a", n=1, sort={"k": "a"})
        yield store


@pytest.mark.parametrize("seed", range(5))
async def test_reads_agree_with_a_store_that_remembers_nothing(seed):
    random, clock = Random(seed), Time()
    plain = EmbeddedStore(MemoryKeeper(), clock)

    async def outcome(store, call, arguments):
        try:
            result = await getattr(store, call)(DATA, *arguments)
        except Conflict:
            return "conflict"
        if call == "read":
            return {id: own_fields(each) for id, each in result.documents.items()}
        return result and [*map(own_fields, result)]

    with closing(SqliteStore(":memory:", clock=clock)) as store:
        for step in range(1500):
            clock.now += SECOND // 4
            partition, ids = random.choice("pq"), random.sample("abcd", 2)
            sort = {key: f"{random.randrange(9)}{step}." for key in "kl" if random.random() < 0.5}
            document = {"id": ids[0], "partition": partition, "n": step, "sort": sort}
            document |= {"ttl": 1} if random.random() < 0.1 else {}
            verb = random.choice(["create", "upsert", "upsert", "delete"])
            within = KeyRange(random.choice("kl"), "", "z", descending=random.random() < 0.1)
            call = random.choice(
                [("commit", (partition, [Write(verb, document)]))]
                + [("read", (partition, ids)), ("scan", (within, 3))] * 2
            )
            assert await outcome(store, *call) == await outcome(plain, *call), step


async def test_what_has_not_changed_is_not_read_again(store):
    await seen(store)
    await put(store, "b", n=2, sort={"other": "b"})
    statements = []
    store.keeper._database._writer.set_trace_callback(statements.append)
    assert (await seen(store), statements) == (([1], [1]), [])


@pytest.mark.parametrize(
    ("id", "sort", "after"),
    [("a", {"k": "a"}, ([2], [2])), ("a", {}, ([2], [])), ("b", {"k": "b"}, ([1], [1, 2]))],
)
async def test_a_read_during_a_sync_does_not_outlive_it(store, id, sort, after):
    free = hold_the_disk(store.keeper._database)
    writing = asyncio.create_task(put(store, id, n=2, sort=sort))
    await asyncio.sleep(0.02)
    during = await seen(store)
    free.set()
    await writing
    assert (during, await seen(store)) == (([1], [1]), after)


async def test_a_write_that_was_rolled_back_is_never_seen(store):
    store.keeper._database.run("PRAGMA max_page_count = 12")
    # The second reads the first's document, inside their transaction.
    writes = put(store, "a", n=2, sort={"k": "a"}), put(store, "a", n=3, text="x" * 100_000)
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [type(each) for each in outcomes] == [Unavailable, Unavailable]
    assert await seen(store) == ([1], [1])


async def test_it_remembers_no_more_than_it_has_room_for(store):
    count = 3 * recent._ROOM // 100_000
    for at in range(count):
        await put(store, f"d{at}", sort={"k": f"d{at}"}, text="x" * 100_000)
        await store.read(DATA, "p", [f"d{at}"])
    await store.scan(DATA, ALL, count)
    assert 0 < len(store.keeper._recent.documents) <= count / 3
    assert store.keeper._recent.scan((DATA.name, ALL, count)) is None
