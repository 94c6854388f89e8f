"""A region's documents as they were a moment ago, for reads that lag."""

from collections import deque
from collections.abc import Callable, Sequence

from stampline.adapters.embedded.memory import MemoryKeeper
from stampline.core.ports import Document, KeyRange

_ALL = 2**31
# In seconds.
LONGEST_LAG = 8
# Nothing expires within a run.
_NOW = 0


class RememberingKeeper(MemoryKeeper):
    def __init__(self, region: str, time: Callable[[], float]) -> None:
        super().__init__(region)
        self._time = time
        # When each change was made, to which container, partition and id, and what it replaced.
        self._replaced: deque[tuple[float, str, str, str, Document | None]] = deque()

    def put(
        self, container: str, partition: str, document: Document, expires_at: int | None
    ) -> None:
        self._remember(container, partition, document["id"])
        super().put(container, partition, document, expires_at)

    def remove(self, container: str, partition: str, id: str) -> None:
        self._remember(container, partition, id)
        super().remove(container, partition, id)

    def _remember(self, container: str, partition: str, id: str) -> None:
        row = self._containers[container].rows.get((partition, id))
        now, replaced = self._time(), self._replaced
        replaced.append((now, container, partition, id, row.document if row else None))
        if replaced[0][0] < now - LONGEST_LAG:
            replaced.popleft()

    def everything(self, container: str) -> list[Document]:
        return self.since(container, 0, _ALL, _NOW)[0]

    def get_as_of(
        self, time: float, container: str, partition: str, ids: Sequence[str]
    ) -> dict[str, Document]:
        current, earlier = self.get(container, partition, ids, _NOW), self._as_of(time, container)
        if not earlier:
            return current
        found = {id: earlier.get((partition, id), current.get(id)) for id in ids}
        return {id: document for id, document in found.items() if document}

    def scan_as_of(
        self, time: float, container: str, within: KeyRange, limit: int, partition_key: str
    ) -> list[Document]:
        earlier = self._as_of(time, container)
        documents = [
            each
            for each in self.scan(container, within, _ALL, _NOW)
            if (each[partition_key], each["id"]) not in earlier
        ]
        documents += [
            each
            for (partition, _), each in earlier.items()
            if each
            and within.partition in (None, partition)
            and within.above < each.get("sort", {}).get(within.key, "") < within.below
        ]
        documents.sort(key=lambda each: each["sort"][within.key], reverse=within.descending)
        return documents[:limit]

    def _as_of(self, time: float, container: str) -> dict[tuple[str, str], Document | None]:
        """What was there at that time, for each document that has changed since."""
        earlier = {}
        for changed_at, where, partition, id, document in reversed(self._replaced):
            if changed_at <= time:
                break
            if where == container:
                earlier[partition, id] = document
        return earlier
