"""The Cosmos DB trigger: it checkpoints after a batch, even a failed one once retries run out."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import azure.functions as func

from stampline.core.errors import Unavailable
from stampline.core.ports import Document, Store, Write
from stampline.core.topology import LEASES, Container
from stampline.local.faults import Fault, Faults
from stampline.local.functions import Function
from stampline.local.listeners.retrying import invoke_with_retries

_PAUSE = 0.2


@dataclass
class FeedListener:
    function: Function
    container: Container
    lease_prefix: str
    store: Store
    faults: Faults
    # Waits that many seconds at most. The embedded store cuts it short when something is written.
    idle: Callable[[float], Awaitable[object]] = asyncio.sleep

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except Unavailable:
                await asyncio.sleep(_PAUSE)

    @property
    def _lease_id(self) -> str:
        return f"{self.lease_prefix}{self.container.name}"

    async def take_lease(self) -> str | None:
        """The continuation to go on from. A new lease starts at the head, unless told otherwise."""
        id = self._lease_id
        if lease := (await self.store.read(LEASES, id, [id])).documents.get(id):
            return str(lease["continuation"])
        if self.function.trigger.get("startFromBeginning"):
            return None
        head = await self.store.head(self.container)
        await self._checkpoint(head)
        return head

    async def _checkpoint(self, continuation: str) -> None:
        lease = {"id": self._lease_id, "continuation": continuation}
        await self.store.commit(LEASES, self._lease_id, [Write("upsert", lease)])

    async def _follow(self) -> None:
        trigger = self.function.trigger
        continuation = await self.take_lease()
        while True:
            await self.faults.until_clear(Fault.RELAY_STOPPED)
            documents, continuation = await self.store.changes(
                self.container, continuation, trigger.get("maxItemsPerInvocation", 100)
            )
            if not documents:
                await self.idle(trigger.get("feedPollDelay", 5000) / 1000)
                continue
            if Fault.FEED_SKIPS not in self.faults.active:
                batch = func.DocumentList(map(_as_document, documents))
                await invoke_with_retries(self.function, batch)
            await self._checkpoint(continuation)


def _as_document(fields: Document) -> func.Document:
    # Given the fields, its constructor would copy them one by one, in Python.
    document = func.Document()
    document.data = dict(fields)
    return document
