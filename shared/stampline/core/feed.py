"""What a stamp does with each batch of changes: check it, relay it, react to it, and note that."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from stampline.core import receipts, subscribers
from stampline.core.backend import Backend
from stampline.core.entity import Entity
from stampline.core.errors import Unavailable
from stampline.core.healing.checks import needs_check
from stampline.core.healing.healer import Healer
from stampline.core.ports import Document
from stampline.core.records import as_record
from stampline.core.relay import Relay
from stampline.core.topology import COMMANDS


class Feed:
    def __init__(
        self, backend: Backend, entities: Mapping[str, Entity[Any]], healer: Healer
    ) -> None:
        self._backend = backend
        self._entities = entities
        self._healer = healer
        self._relay = Relay(backend)

    async def handle(self, changed: list[Document]) -> None:
        """Raises only what a retry can mend, since the trigger retries without limit."""
        with_events = [as_record(each) for each in changed if each.get("events")]
        await self._healer.schedule(self._to_check(changed))
        await self._relay.publish(with_events)
        set_off = [
            (record, message)
            for record in with_events
            if subscribers.may_set_off(record, self._entities)
            for message in subscribers.messages_for(record, self._entities, self._backend)
        ]
        await self._relay.send(COMMANDS.name, set_off)
        # Without a receipt the sweeper repeats the batch, which beats holding up the next.
        with suppress(Unavailable):
            await receipts.write(self._backend, self.must_not_miss(changed))

    def must_not_miss(self, changed: Iterable[Document]) -> list[Document]:
        """Probes are left out: swept, they would hide a relay that has stopped."""
        replicated = self._backend.store.replicated
        return [
            document
            for document in changed
            if (document.get("events") and "ttl" not in document)
            or (replicated and needs_check(document, self._entities))
        ]

    def _to_check(self, changed: Iterable[Document]) -> list[Document]:
        if not self._backend.store.replicated:
            return []
        return [document for document in changed if needs_check(document, self._entities)]
