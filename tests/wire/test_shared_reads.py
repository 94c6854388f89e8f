"""Reads that arrive together, against a stand-in whose containers have two physical partitions."""

import asyncio
import uuid
from collections import Counter

import pytest

from stampline.adapters.cosmos import shared_reads
from stampline.adapters.cosmos.reading import by_addresses
from stampline.core.ports import Write
from stampline.core.topology import DATA
from tests.wire.azure import services
from tests.wire.test_cosmos import SATELLITE, data_requests

pytestmark = pytest.mark.wire

CROWD = 2 * shared_reads.READS_PER_QUERY


@pytest.fixture
async def store(azure):
    async with services(azure.settings, STAMPLINE_REGION="eastus") as opened:
        yield opened.store()


@pytest.fixture
async def partitions(azure, store):
    """Each has the documents a and b, which say whose they are."""
    keys = [str(uuid.uuid4()) for _ in range(40)]
    for key in keys:
        documents = [{"id": id, "partition": key, "owner": key} for id in "ab"]
        await store.commit(DATA, key, [Write("create", each) for each in documents])
    azure.cosmos.requests()
    return keys


async def read_all(store, keys, session=None):
    found = await asyncio.gather(*(store.read(DATA, key, ["a"], session) for key in keys))
    assert [each.documents["a"]["owner"] for each in found] == keys
    return found


def kinds(azure):
    return Counter(each["kind"] for each in data_requests(azure))


async def test_a_crowd_costs_one_query_to_each_physical_partition(azure, store, partitions):
    await read_all(store, partitions)
    requests = data_requests(azure)
    assert [(each["kind"], each["region"]) for each in requests] == [("query", SATELLITE)] * 2
    # Without these, a lagging replica could miss this client's own commits.
    assert sorted(each["session_token"].partition(":")[0] for each in requests) == ["0", "1"]


async def test_each_reader_gets_only_what_it_asked_for(azure, store, partitions):
    choices = [["a"], ["b"], ["a", "b", "absent"], ["absent"]]
    wanted = [*zip(partitions, choices * 10, strict=True), ("no-such-partition", ["a"])]
    found = await asyncio.gather(*(store.read(DATA, *each) for each in wanted))
    assert kinds(azure) == {"query": 2}
    for (key, ids), (documents, _) in zip(wanted[:-1], found, strict=False):
        owners = {id: document["owner"] for id, document in documents.items()}
        assert owners == {id: key for id in ids if id != "absent"}
    assert found[-1].documents == {}


async def test_the_largest_crowd_fetches_nothing_that_nobody_asked_for(azure, store, monkeypatch):
    """Every partition has every id, as when children are named after their users."""
    ids, fetched = "abcdefgh", []
    keys = [str(uuid.uuid4()) for _ in range(128)]
    for key in keys:
        await store.commit(DATA, key, [Write("create", {"id": id, "partition": key}) for id in ids])

    async def counted(*arguments):
        fetched.extend(documents := await by_addresses(*arguments))
        return documents

    monkeypatch.setattr(shared_reads, "by_addresses", counted)
    monkeypatch.setattr(shared_reads, "DEADLINE", 10)
    await asyncio.gather(*(store.read(DATA, key, ids[at % 2 :: 2]) for at, key in enumerate(keys)))
    assert len(fetched) == 128 * 4


async def test_a_shared_read_gives_the_same_etag_and_session_as_a_lone_one(store, partitions):
    for key, shared in zip(partitions, await read_all(store, partitions), strict=True):
        assert shared == await store.read(DATA, key, ["a"])


async def test_a_few_reads_are_cheaper_alone(azure, store, partitions):
    await read_all(store, partitions[: CROWD - 1])
    assert kinds(azure) == {"read": CROWD - 1}


async def test_reads_of_many_ids_keep_to_their_own_queries(azure, store, partitions):
    await asyncio.gather(*(store.read(DATA, key, [*"abcde"]) for key in partitions))
    assert kinds(azure) == {"query": len(partitions)}


async def test_a_callers_session_token_is_never_dropped(azure, store, partitions):
    await read_all(store, partitions, session="0:-1#1")
    assert {each["session_token"] for each in data_requests(azure)} == {"0:-1#1"}


@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 400}, {"delay_ms": 3000}])
async def test_when_the_query_fails_each_reads_alone(azure, store, partitions, fault, monkeypatch):
    monkeypatch.setattr(shared_reads, "DEADLINE", 0.3)
    azure.cosmos.inject({"on": ["query"], **fault})
    await read_all(store, partitions)
    assert kinds(azure)["read"] == len(partitions)


async def test_a_reader_that_gives_up_takes_nobody_with_it(azure, store, partitions):
    azure.cosmos.inject({"on": ["query"], "delay_ms": 200})
    impatient = asyncio.create_task(store.read(DATA, partitions[0], ["a"]))
    asyncio.get_running_loop().call_later(0.05, impatient.cancel)
    await read_all(store, partitions[1:])
    assert impatient.cancelled()
