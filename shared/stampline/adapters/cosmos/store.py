"""The store port's four calls, each one Cosmos DB request or query."""

import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from azure.cosmos.aio import ContainerProxy

from stampline.adapters.cosmos.account import Account
from stampline.adapters.cosmos.failures import translated
from stampline.adapters.cosmos.reading import SESSION_TOKEN, LastHeaders, by_ids, query
from stampline.adapters.cosmos.shared_reads import SharedReads
from stampline.adapters.limits import check_scan, encode_batch
from stampline.adapters.settings import HUB_REGION, BadSetting
from stampline.core.ports import Changes, Document, Found, KeyRange, Write
from stampline.core.topology import Container

# The options with which the SDK reads on in one feed range.
_Place = dict[str, Any]


class CosmosStore:
    def __init__(self, account: Account, *, only_unreplicated: bool = False) -> None:
        """`only_unreplicated` stands in for a hub that is not set, as one region needs none."""
        self._only_unreplicated = only_unreplicated
        self.region = account.region
        self._account = account
        self._shared = SharedReads(self._proxy, self._routing)

    @property
    def replicated(self) -> bool:
        return self._account.replicated

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        if not session and (found := await self._shared.read(container, partition, ids)):
            return found
        last = LastHeaders()
        async with translated():
            proxy = await self._proxy(container)
            options = {"partition_key": partition, "response_hook": last, **self._routing(session)}
            documents = await by_ids(proxy, ids, options)
        return Found({each["id"]: each for each in documents}, last.headers.get(SESSION_TOKEN))

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        check_scan(container, within)
        key = f'c.sort["{within.key}"]'
        text = (
            f"SELECT TOP {limit:d} * FROM c WHERE {key} > @above AND {key} < @below"
            f" ORDER BY {key} {'DESC' if within.descending else 'ASC'}"
        )
        bounds = {"@above": within.above, "@below": within.below}
        async with translated():
            proxy = await self._proxy(container)
            partition = {} if within.partition is None else {"partition_key": within.partition}
            return await query(proxy, text, bounds, limit, partition | self._routing(session))

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        encode_batch(container, partition, writes)
        async with translated():
            proxy = await self._proxy(container)
            # Built for each call, because the SDK removes the ETags from what it is given.
            operations = [_operation(write) for write in writes]
            result = await proxy.execute_item_batch(operations, partition, **self._routing())
            # The SDK forgets a batch's session token, so its next read could miss the batch.
            connection, headers = proxy.client_connection, result.get_response_headers()
            if connection.session and SESSION_TOKEN in headers:
                connection.session.update_session(connection, {}, headers)

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        """Keeps a place in each feed range, and gives each range its turn.

        The SDK's own token for a whole container cannot be resumed until every range has been read.
        """
        places = deque(
            json.loads(continuation) if continuation else await self._start(container, "Beginning")
        )
        documents: list[Document] = []
        for _ in range(len(places)):
            documents, place = await self._feed_page(container, places.popleft(), limit)
            places.append(place)
            if documents:
                break
        return Changes(documents, json.dumps(list(places)))

    async def head(self, container: Container) -> str:
        # "Now" would move on with every call. One read of each range pins it down.
        starts = await self._start(container, "Now")
        return json.dumps([(await self._feed_page(container, start, 1))[1] for start in starts])

    async def _start(self, container: Container, when: str) -> list[_Place]:
        async with translated():
            ranges = (await self._proxy(container)).read_feed_ranges()
            return [{"feed_range": each, "start_time": when} async for each in ranges]

    async def _feed_page(
        self, container: Container, place: _Place, limit: int
    ) -> tuple[list[Document], _Place]:
        last = LastHeaders()
        documents: list[Document] = []
        async with translated():
            proxy = await self._proxy(container)
            options = {"response_hook": last, **place, **self._routing()}
            pages = proxy.query_items_change_feed(max_item_count=limit, **options).by_page()
            with suppress(StopAsyncIteration):
                documents = [document async for document in await anext(pages)]
            return documents, {"continuation": last.headers["etag"]}

    async def _proxy(self, container: Container) -> ContainerProxy:
        proxy = await self._account.container(container)
        if self._only_unreplicated and self.replicated:
            raise BadSetting(
                f"the setting {HUB_REGION} is missing: with several write regions, every stamp must"
                " name the same one, for single-writer entities and erasure"
            )
        return proxy

    def _routing(self, session: str | None = None) -> dict[str, Any]:
        """A caller's token may come from another region, which can then serve that one read."""
        if session:
            return {"session_token": session}
        return {"excluded_locations": self._account.other_regions}


def _operation(write: Write) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    verb, document, etag = write
    id, body = document["id"], dict(document)
    arguments = {"replace": (id, body), "delete": (id,)}.get(verb, (body,))
    return verb, arguments, {"if_match_etag": etag} if etag else {}
