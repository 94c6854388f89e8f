"""The baseline: NServiceBus's outbox protocol, on the Azure SDKs for Python.

Read the marker; commit state and marker in one batch; send the event; mark it dispatched. It gets
its messages through the same listener and receiver as Stampline, since in Azure that is the host's
work, and it has the same Cosmos DB client.
"""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import orjson
from azure.cosmos.exceptions import CosmosResourceNotFoundError
from azure.servicebus import ServiceBusMessage

from stampline.core.topology import BUSINESS, COMMANDS, EVENTS

SENDERS = 8


class Textbook:
    def __init__(self, container, senders):
        self._container = container
        self._senders = senders
        # Better than it would have: with these, no commit to a busy item fails its ETag.
        self._locks = defaultdict(asyncio.Lock)

    async def accept(self, operation, item, fields, creates):
        command = {"operation": operation, "item": item, "fields": fields, "creates": creates}
        await self._send(COMMANDS.name, operation, orjson.dumps(command))

    async def handle(self, message):
        command = orjson.loads(message.get_body())
        item = command["item"]
        marker = await self.read(command["operation"], item) or await self._apply(command)
        if marker["event"]:
            await self._send(EVENTS, marker["id"], marker["event"])
            dispatched = {"id": marker["id"], "partition": item, "event": None}
            await self._container.execute_item_batch([("upsert", (dispatched,))], item)

    async def _apply(self, command):
        id, fields = command["item"], command["fields"]
        async with self._locks[id]:
            old = {"version": 0} if command["creates"] else await self.read(id, id)
            state = {**old, **fields, "id": id, "partition": id, "version": old["version"] + 1}
            operation = command["operation"]
            event = {"id": operation, "operation": operation, "position": state["version"]}
            outbox = orjson.dumps({**event, "subject": id, "data": fields}).decode()
            marker = {"id": operation, "partition": id, "event": outbox}
            save = (
                ("create", (state,))
                if command["creates"]
                else ("replace", (id, state), {"if_match_etag": old["_etag"]})
            )
            await self._container.execute_item_batch([save, ("create", (marker,))], id)
        return marker

    async def read(self, id, partition):
        with suppress(CosmosResourceNotFoundError):
            return await self._container.read_item(id, partition)

    async def _send(self, destination, id, body):
        pool = self._senders[destination]
        sender = await pool.get()
        try:
            await sender.send_messages(
                ServiceBusMessage(body, message_id=id, application_properties=BUSINESS)
            )
        finally:
            pool.put_nowait(sender)


@asynccontextmanager
async def sender_pools(client):
    pools = {COMMANDS.name: asyncio.Queue(), EVENTS: asyncio.Queue()}
    senders = [(name, client.get_queue_sender(name)) for name in pools for _ in range(SENDERS)]
    await asyncio.gather(*(sender.__aenter__() for _, sender in senders))
    for name, sender in senders:
        pools[name].put_nowait(sender)
    try:
        yield pools
    finally:
        await asyncio.gather(*(sender.close() for _, sender in senders))
