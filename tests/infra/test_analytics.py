"""The query in docs/analytics.md, on the documents that the catalog writes."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from stampline.adapters.sqlite.broker import SqliteBroker
from stampline.core.backend import Backend
from stampline.core.topology import DATA, QUEUES
from stampline.local.controls import EVENT_LOG
from stampline.local.embedded import MemoryNoticeboard
from stampline.local.faults import Faults
from tests.support.server import ITEMS, ROOT
from tests.support.sqlite_store import SqliteStore
from tests.wire.hosting import TIMINGS, call, hosted_on

pytestmark = pytest.mark.infra

COLUMNS = ("kind", "entity", "entityId", "parentId", "state", "deletedBy")


async def rate_and_delete(stamp):
    async def write(method, path, body=None):
        answer = await call(stamp, method, path, body, Prefer="wait=30")
        assert answer.status_code in (201, 204)
        return answer.headers.get("Location")

    for name, stars in [("Kettle", [2, 3]), ("Teapot", [5]), ("Gone", [4])]:
        item = await write("POST", ITEMS, {"name": name, "description": "Boils.", "price": 1})
        await write("POST", f"{item}/comments", {"authorName": "A", "text": "Hot."})
        votes = [await write("POST", f"{item}/ratings", {"rating": each}) for each in [1, *stars]]
        await write("DELETE", votes[0])
    await write("DELETE", item)


async def test_the_query_ranks_the_living_items_by_their_living_votes():
    with (
        closing(SqliteStore(":memory:")) as store,
        closing(SqliteBroker(":memory:", (*QUEUES, EVENT_LOG))) as broker,
    ):
        backend = Backend("test", store, broker, MemoryNoticeboard(), TIMINGS)
        async with hosted_on(backend, Faults(), timers=False) as stamp:
            await rate_and_delete(stamp)
        documents = (await store.changes(DATA, None, 1000)).documents

    (query,) = re.findall(r"```sql(.*?)```", (ROOT / "docs/analytics.md").read_text(), re.DOTALL)
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.create_function("JSON_VALUE", 2, lambda text, path: json.loads(text)[path[2:]])
        copy.execute(f"CREATE TABLE data {COLUMNS}")
        rows = [[each.get(column) for column in COLUMNS] for each in documents]
        copy.executemany("INSERT INTO data VALUES (?, ?, ?, ?, ?, ?)", rows)
        assert copy.execute(query).fetchall() == [("Teapot", 1, 5.0), ("Kettle", 2, 2.5)]
