"""What a local stamp has published, read from its broker's file.

Polling /local/events, which builds the whole log in memory, would swamp the server's figures.
"""

import asyncio
import sqlite3
import time
from contextlib import closing

import orjson

from stampline.local.controls import EVENT_LOG
from stampline.local.data_folder import DataFolder
from tests.benchmarks.checks import require

_STALL_SECONDS = 60


class Topic:
    def __init__(self, data, stamp=0):
        self._uri = f"{(DataFolder(data).stamp(stamp) / 'broker.db').as_uri()}?mode=ro"
        self._sequence = 0
        # When each operation's event was first seen.
        self.seen_at = {}

    def _after(self, broker, sequence, column):
        query = f"SELECT sequence, {column} FROM messages WHERE source = ? AND sequence > ?"
        return broker.execute(f"{query} ORDER BY 1", (EVENT_LOG.path, sequence)).fetchall()

    async def watch(self, interval, until=lambda: False):
        progressed = time.perf_counter()
        with closing(sqlite3.connect(self._uri, uri=True)) as broker:
            while True:
                if rows := self._after(broker, self._sequence, "id"):
                    self._sequence, progressed = rows[-1][0], time.perf_counter()
                    for _, id in rows:
                        self.seen_at.setdefault(id.rpartition(".")[0], progressed)
                if until():
                    return
                stalled = time.perf_counter() - progressed > _STALL_SECONDS
                require(not stalled, "accepted commands were never published")
                await asyncio.sleep(interval)

    async def until_it_has(self, operations):
        seen = self.seen_at
        await self.watch(
            0.02, lambda: len(seen) >= len(operations) and seen.keys() >= {*operations}
        )

    def events(self):
        with closing(sqlite3.connect(self._uri, uri=True)) as broker:
            return [orjson.loads(body) for _, body in self._after(broker, 0, "body")]
