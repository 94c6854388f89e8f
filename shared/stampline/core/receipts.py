"""A receipt lists the changes that one batch of the feed dealt with."""

from collections.abc import Sequence, Sized
from functools import lru_cache

from stampline.core import sort_keys
from stampline.core.backend import Backend
from stampline.core.hashing import short_hash
from stampline.core.journal import pages
from stampline.core.operation import FORMAT
from stampline.core.ports import Document, Write
from stampline.core.topology import RECEIPTS

_KEY = "receipts"
# A sweeper that is further behind than either of these resends, which is harmless.
_LIFETIME = 24 * 3600
_MAX_LISTED = 1_000_000


def mark_of(document: Document) -> str:
    """Names one version of a document."""
    content = document.get("hash") or document["digest"]
    return _mark(document["partition"], document["id"], int(document["rank"]), content)


# The sweeper comes to the same documents soon after the relay.
@lru_cache(maxsize=4096)
def _mark(partition: str, id: str, rank: int, content: str) -> str:
    return short_hash(partition, id, rank, content)[:16]


async def write(backend: Backend, handled: Sequence[Document]) -> None:
    if handled:
        id = backend.new_id()
        receipt = {
            "id": id,
            "format": FORMAT,
            "ttl": _LIFETIME,
            "sort": {_KEY: sort_keys.join(backend.name, sort_keys.encode(backend.clock()), id)},
            "marks": " ".join(map(mark_of, handled)),
        }
        await backend.store.commit(RECEIPTS, id, [Write("upsert", receipt)])


async def listed_since(backend: Backend, time: int) -> dict[str, int]:
    """The marks in the receipts since then, each with the time of the last that has it."""
    within = sort_keys.past(sort_keys.under(_KEY, backend.name), sort_keys.encode(time))
    marks: dict[str, int] = {}
    async for page in pages(backend.store, within, container=RECEIPTS):
        for receipt in page:
            *_, written_at, _ = sort_keys.split(receipt["sort"][_KEY])
            marks |= dict.fromkeys(receipt["marks"].split(), sort_keys.decode(written_at))
        if is_cut_short(marks):
            break
    return marks


def is_cut_short(listed: Sized) -> bool:
    return len(listed) > _MAX_LISTED
