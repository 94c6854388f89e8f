"""What recent reads found, kept until a write touches it.

One process owns the file, so it knows of every write. SQLite's own cache is of less use here: a
reader drops all of it after each commit.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stampline.core.ports import Document, KeyRange

# Of JSON, for all documents together and for each scan. Parsed, it takes about twice the room.
_ROOM = 4 * 2**20
_ROOM_FOR_A_SCAN = 2**20

# A document's container, partition and id.
Address = tuple[str, str, str]
# A scan's container, range and limit.
Question = tuple[str, KeyRange, int]
# With the size of the document's JSON.
Row = tuple[Address, Document, int]


class _Scan(NamedTuple):
    question: Question
    documents: dict[Address, Document]


class Recent:
    """Holds nothing that expires, and nothing that the open transaction has changed."""

    def __init__(self) -> None:
        self.documents: dict[Address, Document] = {}
        self._size = 0
        # The last scan of each sort key.
        self._scans: dict[str, _Scan] = {}
        # Addresses and sort keys. Until the commit is known, a read may see either version.
        self._changing: set[Address | str] = set()

    def keep(self, address: Address, document: Document, size: int) -> None:
        if "ttl" not in document and address not in self._changing:
            if self._size + size > _ROOM:
                self.documents.clear()
                self._size = 0
            self.documents[address] = document
            self._size += size

    def scan(self, question: Question) -> list[Document] | None:
        scan = self._scans.get(question[1].key)
        return [*scan.documents.values()] if scan and scan.question == question else None

    def keep_scan(self, question: Question, rows: Sequence[Row]) -> None:
        key = question[1].key
        documents = {address: document for address, document, _ in rows if "ttl" not in document}
        if (
            len(documents) == len(rows)
            and self._changing.isdisjoint([key, *documents])
            and sum([size for _, _, size in rows]) <= _ROOM_FOR_A_SCAN
        ):
            self._scans[key] = _Scan(question, documents)

    def change(self, address: Address, sort_keys: Iterable[str] = ()) -> None:
        """`sort_keys` are those that the document has from now on."""
        self._changing.update([address], sort_keys)
        self.documents.pop(address, None)
        for key, scan in [*self._scans.items()]:
            if key in self._changing or address in scan.documents:
                del self._scans[key]

    def settle(self) -> None:
        """Call it when a transaction has ended, and before the next begins."""
        self._changing.clear()
