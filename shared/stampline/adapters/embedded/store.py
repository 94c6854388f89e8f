"""The store's rules for one region: conditions, limits, expiry and the feed."""

import asyncio
from collections.abc import Mapping, Sequence

from stampline.adapters.embedded.keeper import Keeper
from stampline.adapters.embedded.wakeup import Wakeup
from stampline.adapters.limits import check_scan, encode_batch
from stampline.core.clock import SECOND, Clock, system_clock
from stampline.core.errors import Conflict
from stampline.core.ports import Changes, Document, Found, KeyRange, Write
from stampline.core.topology import Container

_PURGE_INTERVAL = 10 * SECOND
# One copy of the data is never behind, so the token only has to have Cosmos DB's shape.
_SESSION = "0:-1#0"


class EmbeddedStore:
    replicated = False

    def __init__(self, keeper: Keeper, clock: Clock = system_clock) -> None:
        self.region = keeper.region
        self.keeper = keeper
        self.written = Wakeup()
        self._clock = clock
        self._purged_at = 0

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        return Found(self.keeper.get(container.name, partition, ids, self._clock()), _SESSION)

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        check_scan(container, within)
        return self.keeper.scan(container.name, within, limit, self._clock())

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        start = int(continuation or 0)
        documents, place = self.keeper.since(container.name, start, limit, self._clock())
        if len(documents) == limit:
            # A reader with many pages to go must let requests in between them.
            await asyncio.sleep(0)
        return Changes(documents, str(place))

    async def head(self, container: Container) -> str:
        return str(self.keeper.head(container.name))

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        encode_batch(container, partition, writes)

        def apply() -> None:
            now = self._clock()
            # What the batch leaves under each id.
            outcome = {
                document["id"]: None if verb == "delete" else document
                for verb, document, _ in writes
            }
            _check_conditions(writes, self.keeper.get(container.name, partition, [*outcome], now))
            self._purge(now)
            self._keep_batch(container.name, partition, outcome, now)

        await self.keeper.transact(apply)
        self.written.fire()

    def _keep_batch(
        self, container: str, partition: str, outcome: Mapping[str, Document | None], now: int
    ) -> None:
        for id, document in outcome.items():
            self._keep(container, partition, id, document, expiry_of(document, now))

    def _keep(
        self,
        container: str,
        partition: str,
        id: str,
        document: Document | None,
        expires_at: int | None,
    ) -> None:
        if document is None:
            self.keeper.remove(container, partition, id)
        else:
            self.keeper.put(container, partition, document, expires_at)

    def _purge(self, now: int) -> None:
        if now - self._purged_at > _PURGE_INTERVAL:
            self._purged_at = now
            for key in self.keeper.expired(now):
                self._discard(*key)

    def _discard(self, container: str, partition: str, id: str) -> None:
        self.keeper.remove(container, partition, id)


def expiry_of(document: Document | None, written_at: int) -> int | None:
    ttl: int = document.get("ttl", -1) if document else -1
    return written_at + ttl * SECOND if ttl > 0 else None


def _check_conditions(writes: Sequence[Write], found: Mapping[str, Document]) -> None:
    """Each write meets what the writes before it in the batch left."""
    etags = {id: document["_etag"] for id, document in found.items()}
    for verb, document, etag in writes:
        id = document["id"]
        if verb == "create" and id in etags:
            raise Conflict(f"{id} already exists")
        if verb in ("replace", "delete") and id not in etags:
            raise Conflict(f"{id} does not exist")
        if etag is not None and etags.get(id) != etag:
            raise Conflict(f"{id} has changed")
        if verb == "delete":
            del etags[id]
        else:
            etags[id] = "written by this batch"
