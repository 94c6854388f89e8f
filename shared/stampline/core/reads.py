"""Reading entities, listings and tallies. A deleted parent hides its children at once."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple

from stampline.core import sort_keys, tallies
from stampline.core.backend import Backend
from stampline.core.callers import partition_of
from stampline.core.entity import Entity, Ref, Tally
from stampline.core.errors import Unavailable
from stampline.core.fold import content_tag, is_deleted, is_outdated, stored_in
from stampline.core.journal import whole_fold
from stampline.core.listing import Listing
from stampline.core.model import StateT, Stored
from stampline.core.ports import Document, KeyRange
from stampline.core.topology import DATA


class Tagged(NamedTuple):
    stored: Stored[Any]
    tag: str


class Page(NamedTuple, Generic[StateT]):
    entities: list[Stored[StateT]]
    # Where the next page starts, if there is one.
    after: str | None


class Reads:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def get(self, ref: Ref, session: str | None = None) -> Tagged | None:
        document = await self.document(ref, session)
        return Tagged(stored_in(ref.entity, document), content_tag(document)) if document else None

    async def document(self, ref: Ref, session: str | None = None) -> Document | None:
        """That of an entity which exists, in the current version of its state."""
        id, parent = ref.document_id, ref.parent
        ids = [id, parent.document_id] if parent else [id]
        found = (
            await self._backend.store_for(ref.entity).read(DATA, ref.partition, ids, session)
        ).documents
        document = found.get(id)
        if document is None or any(map(is_deleted, found.values())):
            return None
        if is_outdated(ref.entity, document):
            return await self._refolded(ref.entity, document)
        return document

    async def _refolded(self, entity: Entity[Any], document: Document) -> Document:
        """Until it is rebuilt, a document of an earlier version of the state is folded anew."""
        ref = Ref.within(document["partition"], entity, document["entityId"])
        content = (await whole_fold(self._backend.store_for(entity), ref)).content()
        if content["state"] is None:
            raise Unavailable(f"this {entity.name} is changing or still replicating")
        return {**document, **content}

    async def page(
        self,
        listing: Listing[StateT],
        *,
        tenant: str = "",
        parent_id: str | None = None,
        where: Mapping[str, object] | None = None,
        start: object = None,
        end: object = None,
        limit: int,
        after: str | None = None,
        session: str | None = None,
    ) -> Page[StateT]:
        within = listing.keys(tenant, parent_id, where or {}, start, end)
        documents, after = await self.documents(listing.entity, within, limit, after, session)
        return Page([stored_in(listing.entity, each) for each in documents], after)

    async def documents(
        self,
        entity: Entity[Any],
        within: KeyRange,
        limit: int,
        after: str | None,
        session: str | None,
    ) -> tuple[list[Document], str | None]:
        """Those of one page of a listing, and where the next page starts if there is one."""
        if after:
            within = sort_keys.after(within, after)
        # One more than asked for tells whether there is a next page.
        found = await self._visible(entity, within, limit + 1, session)
        documents = [
            await self._refolded(entity, each) if is_outdated(entity, each) else each
            for each in found[:limit]
        ]
        return documents, documents[-1]["sort"][within.key] if len(found) > limit else None

    async def sums(
        self, tally: Tally[Any], parent_id: str, session: str | None = None, tenant: str = ""
    ) -> Counter[str]:
        within = tallies.shares_of(tally.entity, partition_of(tenant, parent_id))
        sums: Counter[str] = Counter()
        for share in await self._visible(tally.entity, within, tallies.MAX_SHARES, session):
            for key, amount in tallies.Share.of(share).sums.items():
                owner, _, name = key.partition(".")
                if owner == tally.name:
                    sums[name] += amount
        return sums

    async def _visible(
        self, entity: Entity[Any], within: KeyRange, limit: int, session: str | None
    ) -> list[Document]:
        store = self._backend.store_for(entity)
        if entity.parent is None or within.partition is None:
            return await store.scan(DATA, within, limit, session)
        parent = Ref.within(within.partition, entity, "").parent
        assert parent
        documents, found = await asyncio.gather(
            store.scan(DATA, within, limit, session),
            store.read(DATA, parent.partition, [parent.document_id], session),
        )
        return [] if any(map(is_deleted, found.documents.values())) else documents
