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
        id, parent = ref.document_id, ref.parent
        ids = [id, parent.document_id] if parent else [id]
        found = (
            await self._backend.store_for(ref.entity).read(DATA, ref.partition, ids, session)
        ).documents
        document = found.get(id)
        if document is None or any(map(is_deleted, found.values())):
            return None
        content = await self._refolded(ref) if is_outdated(ref.entity, document) else document
        return Tagged(stored_in(ref, content), content_tag(content))

    async def _refolded(self, ref: Ref) -> Document:
        """Until it is rebuilt, a document of an earlier version of the state is folded anew."""
        content = (await whole_fold(self._backend.store_for(ref.entity), ref)).content()
        if content["state"] is None:
            raise Unavailable(f"this {ref.entity.name} is changing or still replicating")
        return content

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
        if after:
            within = sort_keys.after(within, after)
        # One more than asked for tells whether there is a next page.
        documents = await self._visible(listing.entity, within, limit + 1, session)
        entities = []
        for document in documents[:limit]:
            ref = Ref(listing.entity, document["entityId"], parent_id, tenant)
            if is_outdated(listing.entity, document):
                document = await self._refolded(ref)
            entities.append(stored_in(ref, document))
        more = len(documents) > limit
        return Page(entities, documents[limit - 1]["sort"][listing.key] if more else None)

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
