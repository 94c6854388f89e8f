"""Reads that arrive together share one query to each physical partition.

A query costs about three point reads, in request units and in the SDK's time, and little more for
each document that it finds. No read waits for company: only a busy event loop makes a crowd.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from azure.cosmos.aio import ContainerProxy

from stampline.adapters.cosmos.failures import translated
from stampline.adapters.cosmos.reading import SESSION_TOKEN, LastHeaders, by_addresses
from stampline.core.errors import Refused, Unavailable
from stampline.core.group_commit import GroupCommit
from stampline.core.ports import Document, Found
from stampline.core.topology import Container

# Fewer reads than this for each physical partition are cheaper alone.
READS_PER_QUERY = 4
# One slow partition holds up the others' readers for no longer than this.
DEADLINE = 1.0
_GROUP_LIMIT = 128
# This keeps a query far below Cosmos DB's limit of 512 KB.
_IDS_PER_READ = 4


class _Wanted(NamedTuple):
    partition: str
    ids: Sequence[str]


class SharedReads:
    def __init__(
        self,
        proxy: Callable[[Container], Awaitable[ContainerProxy]],
        routing: Callable[[], dict[str, Any]],
    ) -> None:
        self._proxy = proxy
        self._routing = routing
        self._groups = GroupCommit(self._flush, limit=_GROUP_LIMIT, lanes=sys.maxsize)

    async def read(self, container: Container, partition: str, ids: Sequence[str]) -> Found | None:
        """None if the caller must read by itself."""
        if len(ids) > _IDS_PER_READ:
            return None
        return await self._groups.submit(container, _Wanted(partition, ids))

    async def _flush(self, container: Container, reads: list[_Wanted]) -> Sequence[Found | None]:
        # After a failure they read alone, so that one throttled partition fails only its own.
        with suppress(Unavailable, Refused):
            if len(reads) >= READS_PER_QUERY:
                async with translated(DEADLINE):
                    proxy = await self._proxy(container)
                    ranges = [each async for each in proxy.read_feed_ranges()]
                    if len(reads) >= READS_PER_QUERY * len(ranges):
                        return await self._together(proxy, container.partition_key, ranges, reads)
        return [None] * len(reads)

    async def _together(
        self, proxy: ContainerProxy, key: str, ranges: list[dict[str, Any]], reads: list[_Wanted]
    ) -> list[Found]:
        addresses = {(partition, id) for partition, ids in reads for id in ids}
        documents: dict[tuple[str, str], Document] = {}
        sessions: dict[str, str | None] = {}

        async def ask(feed_range: dict[str, Any]) -> None:
            last = LastHeaders()
            options = {"feed_range": feed_range, "response_hook": last, **self._routing()}
            for document in await by_addresses(proxy, key, addresses, options):
                documents[document[key], document["id"]] = document
                sessions[document[key]] = last.headers.get(SESSION_TOKEN)

        async with asyncio.TaskGroup() as queries:
            for feed_range in ranges:
                queries.create_task(ask(feed_range))
        return [
            Found(
                {id: found for id in ids if (found := documents.get((partition, id)))},
                sessions.get(partition),
            )
            for partition, ids in reads
        ]
