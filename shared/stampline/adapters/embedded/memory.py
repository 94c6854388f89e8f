"""Documents in plain dicts, for simulations. It never waits, and it shares what it is given."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import inf
from typing import Any

from stampline.adapters.embedded.keeper import Table, Value, etag
from stampline.core.ports import Document, KeyRange


@dataclass(slots=True)
class _Row:
    place: int
    partition: str
    expires_at: float
    document: Document


@dataclass(slots=True)
class _Container:
    rows: dict[tuple[str, str], _Row] = field(default_factory=dict)
    # By place. A document that is replaced or removed leaves a gap.
    feed: list[_Row | None] = field(default_factory=lambda: [None])
    # For each sort key, its values in order. Places differ, so rows are never compared.
    indexes: defaultdict[str, list[tuple[str, int, _Row]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def remove(self, key: tuple[str, str]) -> None:
        if row := self.rows.pop(key, None):
            self.feed[row.place] = None
            for name, value in row.document.get("sort", {}).items():
                index = self.indexes[name]
                del index[bisect_left(index, (value, row.place))]


class MemoryKeeper:
    def __init__(self, region: str = "local") -> None:
        self.region = region
        self._containers: defaultdict[str, _Container] = defaultdict(_Container)
        self._expiries: list[tuple[int, str, int]] = []
        self._tables: defaultdict[str, dict[Any, Any]] = defaultdict(dict)

    async def transact(self, work: Callable[[], None]) -> None:
        work()

    def get(
        self, container: str, partition: str, ids: Sequence[str], now: int
    ) -> dict[str, Document]:
        rows, found = self._containers[container].rows, {}
        for id in ids:
            row = rows.get((partition, id))
            if row and row.expires_at > now:
                found[id] = row.document
        return found

    def scan(self, container: str, within: KeyRange, limit: int, now: int) -> list[Document]:
        index = self._containers[container].indexes[within.key]
        span = range(bisect_left(index, (within.above, inf)), bisect_left(index, (within.below,)))
        partition = within.partition
        documents: list[Document] = []
        for at in reversed(span) if within.descending else span:
            if len(documents) == limit:
                break
            row = index[at][2]
            if row.expires_at > now and (partition is None or row.partition == partition):
                documents.append(row.document)
        return documents

    def since(self, container: str, place: int, limit: int, now: int) -> tuple[list[Document], int]:
        documents: list[Document] = []
        feed = self._containers[container].feed
        while (wanted := limit - len(documents)) and (rows := feed[place + 1 : place + 1 + wanted]):
            documents += [row.document for row in rows if row and row.expires_at > now]
            place += len(rows)
        return documents, place

    def head(self, container: str) -> int:
        return len(self._containers[container].feed) - 1

    def expiry(self, container: str, partition: str, id: str) -> int | None:
        expires_at = self._containers[container].rows[partition, id].expires_at
        return None if expires_at == inf else int(expires_at)

    def put(
        self, container: str, partition: str, document: Document, expires_at: int | None
    ) -> None:
        kept, key = self._containers[container], (partition, document["id"])
        if key in kept.rows:
            kept.remove(key)
        place = len(kept.feed)
        tagged = {**document, "_etag": etag(self.region, place)}
        kept.rows[key] = row = _Row(place, partition, expires_at or inf, tagged)
        kept.feed.append(row)
        for name, value in document.get("sort", {}).items():
            insort(kept.indexes[name], (value, place, row))
        if expires_at is not None:
            heappush(self._expiries, (expires_at, container, place))

    def remove(self, container: str, partition: str, id: str) -> None:
        self._containers[container].remove((partition, id))

    def expired(self, now: int) -> list[tuple[str, str, str]]:
        keys = []
        while self._expiries and self._expiries[0][0] <= now:
            _, container, place = heappop(self._expiries)
            if row := self._containers[container].feed[place]:
                keys.append((container, row.partition, row.document["id"]))
        return keys

    def table(self, name: str, decode: Callable[[Any], Value]) -> Table[Any, Value]:
        return self._tables[name]
