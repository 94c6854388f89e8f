"""Every kind of read, on a store of 10,000 items, comments and ratings and on one of 100,000."""

import asyncio
import os
import time
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from catalog import api
from catalog.comments import AddComment, comments
from catalog.items import SaveItem, items
from catalog.ratings import AddRating, ratings
from stampline.core.backend import Backend
from stampline.core.clock import system_clock
from stampline.core.entity import Ref
from stampline.core.intake import Submission, envelope_for
from stampline.core.operation import Operation
from stampline.core.processing import Processor
from stampline.core.stamp import by_name
from stampline.local.data_folder import DataFolder
from stampline.local.embedded import MemoryNoticeboard
from stampline.local.regions import open_regions
from tests.benchmarks import traffic
from tests.benchmarks.checks import require
from tests.benchmarks.connection import connections, request
from tests.benchmarks.load import connected
from tests.benchmarks.report import Result
from tests.support.server import ITEMS, Server

_AT_ONCE = 1000
# The server opens the file anew, with its own settings.
_FOR_FILLING = ("synchronous = OFF", "cache_size = 100000", "wal_autocheckpoint = 100000")


async def run(scale):
    sizes, random = (round(10_000 * scale), round(100_000 * scale)), Random(0)
    async with AsyncExitStack() as stack:
        stores, folders = [], []
        for size in sizes:
            data = Path(stack.enter_context(TemporaryDirectory()), "data")
            hot, rating_ids = await _fill(data, size, random)
            os.sync()
            server = stack.enter_context(Server(data))
            async with connected(server) as client:
                paths = await _paths(client, hot, rating_ids)
            (connection,) = await stack.enter_async_context(connections(server.port, 1))
            stores.append((connection, paths))
            folders.append(data)
        rows = []
        for kind in paths:
            _warm_up(folders)
            times = [[], []]
            # Taking turns gives both servers the same noise.
            for _ in range(round(1000 * scale)):
                for taken, (connection, paths) in zip(times, stores, strict=True):
                    encoded = request("GET", random.choice(paths[kind]))
                    asked = time.perf_counter()
                    await connection.ask(encoded)
                    taken.append(time.perf_counter() - asked)
            small, large = map(median, times)
            medians = {f"Of {sizes[0]:,}, ms": 1e3 * small, f"Of {sizes[1]:,}, ms": 1e3 * large}
            rows.append({"Read": kind, **medians, "Speed at 10x": small / large})
    return Result(rows, {"worst_read_at_10x": min(row["Speed at 10x"] for row in rows)})


def _warm_up(folders):
    """The small store's few pages come up again and again, so only the large would meet a disk."""
    for file in (each for folder in folders for each in folder.rglob("*.db")):
        with file.open("rb") as opened:
            while opened.read(2**20):
                pass


async def _fill(data, size, random):
    """Applies the commands with no broker, which is quicker. One item gets every child."""
    hot, entities = traffic.new_id(random), by_name(api.entities)

    def apply(entity, id, command, parent_id=None):
        submission = Submission(Ref(entity, id, parent_id), command, traffic.new_id(random))
        envelope = envelope_for(submission, system_clock(), backend.name)
        return processor.process(Operation.open(envelope, entities))

    def each_kind(rating_id):
        comment = AddComment(author_name=traffic.text(random, 12), text=traffic.text(random, 200))
        yield apply(comments, traffic.new_id(random), comment, hot)
        yield apply(ratings, rating_id, AddRating(rating=4), hot)
        yield apply(items, traffic.new_id(random), SaveItem(**traffic.item(random)))

    data.mkdir()
    async with open_regions(DataFolder(data), 1) as (region,):
        for setting in _FOR_FILLING:
            region.store.keeper._database.run(f"PRAGMA {setting}")
        backend = Backend(region.store.region, region.store, region.broker, MemoryNoticeboard())
        processor = Processor(backend)
        await apply(items, hot, SaveItem(**traffic.item(random)))
        rating_ids = [traffic.new_id(random) for _ in range(size)]
        for start in range(0, size, _AT_ONCE):
            ids = rating_ids[start : start + _AT_ONCE]
            await asyncio.gather(*(each for id in ids for each in each_kind(id)))
    return f"{ITEMS}/{hot}", rating_ids


async def _paths(client, hot, rating_ids):
    """What to ask for, by kind of read. On the way it checks that all was applied once."""
    size = len(rating_ids)
    item_pages, item_ids = await _walk(client, ITEMS, size + 1)
    comment_pages, comment_ids = await _walk(client, f"{hot}/comments?limit=100", size)
    summary = await client.get(f"{hot}/ratings")
    require(summary == {"averageRating": 4, "numberOfVotes": size}, f"the summary is {summary}")
    return {
        "Any item": [f"{ITEMS}/{id}" for id in item_ids],
        "The first 100 items": [ITEMS],
        "Any page of 100 items": item_pages[:-1],
        "Any comment": [f"{hot}/comments/{id}" for id in comment_ids],
        "The newest 10 comments": [f"{hot}/comments"],
        "Any page of 100 comments": comment_pages,
        "Any rating": [f"{hot}/ratings/{id}" for id in rating_ids],
        "The rating summary": [f"{hot}/ratings"],
    }


async def _walk(client, first, expected):
    pages = {path: [each["id"] for each in page] async for path, page in client.pages(first)}
    ids = [id for page in pages.values() for id in page]
    require(len(ids) == len({*ids}) == expected, f"{first} lists {len(ids):,}, not {expected:,}")
    return [*pages], ids
