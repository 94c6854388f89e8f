"""Reading records back in order of position, and folding them from a checkpoint."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from stampline.core import sort_keys
from stampline.core.checkpoints import Checkpoints
from stampline.core.entity import Ref
from stampline.core.fold import Fold
from stampline.core.ports import Document, KeyRange, Store
from stampline.core.records import Record, as_record, journal_of
from stampline.core.topology import DATA, Container

_PAGE = 200


class Foldable(Protocol):
    position: int
    count: int

    @property
    def complete(self) -> bool: ...

    def add(self, record: Record) -> None: ...

    def snapshot(self) -> Document: ...


async def pages(
    store: Store, within: KeyRange, size: int = _PAGE, container: Container = DATA
) -> AsyncIterator[list[Document]]:
    while page := await store.scan(container, within, size):
        yield page
        if len(page) < size:
            return
        within = sort_keys.after(within, page[-1]["sort"][within.key])


async def fold_on(
    store: Store,
    records: KeyRange,
    fold: Foldable,
    checkpoints: Checkpoints,
    *,
    pending: Sequence[Record] = (),
    awaited: set[str] | None = None,
) -> None:
    """Adds the records past the fold's position, stored and `pending`, and notes checkpoints.

    The hashes of the stored records are struck off `awaited`.
    """

    def place(record: Record) -> str:
        return record["sort"][records.key]

    unstored = sorted(pending, key=place, reverse=True)
    async for page in pages(store, sort_keys.past(records, sort_keys.encode(fold.position))):
        found = list(map(as_record, page))
        if awaited:
            awaited.difference_update([record["hash"] for record in found])
        if unstored:
            last = place(found[-1])
            while unstored and place(unstored[-1]) < last:
                found.append(unstored.pop())
            found.sort(key=place)
        _add(found, fold, checkpoints)
    _add(unstored[::-1], fold, checkpoints)


def _add(records: Sequence[Record], fold: Foldable, checkpoints: Checkpoints) -> None:
    due = checkpoints.next_at
    for record in records:
        # A checkpoint must not fall between two records that share a position.
        if fold.count >= due and record["position"] > fold.position and fold.complete:
            checkpoints.add(fold.snapshot())
            due = checkpoints.next_at
        fold.add(record)


async def whole_fold(store: Store, ref: Ref) -> Fold:
    """An entity's journal from its beginning, with no checkpoint used or kept."""
    fold = Fold(ref)
    await fold_on(
        store, journal_of(ref), fold, Checkpoints(store.region, ref.address, None, contested=True)
    )
    return fold
