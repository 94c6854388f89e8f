"""The broker port, on the Service Bus SDK."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from azure.servicebus.aio import ServiceBusClient
from azure.servicebus.aio.management import ServiceBusAdministrationClient
from azure.servicebus.amqp import AmqpAnnotatedMessage

from stampline.adapters.limits import check_messages
from stampline.adapters.service_bus import failures
from stampline.adapters.service_bus.links import Links, Timeouts
from stampline.adapters.service_bus.messages import to_delivery, to_sdk
from stampline.adapters.service_bus.receivers import Receiver
from stampline.adapters.service_bus.senders import SenderPool
from stampline.core.group_commit import GroupCommit
from stampline.core.ports import MAX_PEEK, Delivery, Depth, Message
from stampline.core.topology import DeadLetters, Queue, Source, Subscription

_TIMEOUTS = Timeouts()

# For the `ServiceBusClient`. The SDK's own retries would sleep for 11 seconds before reporting an
# outage, and can reuse a broken link, so the adapter retries instead.
CLIENT_OPTIONS: Mapping[str, Any] = {"retry_total": 0, "try_timeout": _TIMEOUTS.open}

# Without an administration client, counting stops here.
MAX_COUNTED = 4 * MAX_PEEK

_CALLS_PER_GROUP = 100


class ServiceBusBroker:
    """Connects on first use: up to `senders` times per destination, and once per source.

    `admin` is None for the emulator. Closing the broker closes both clients.
    """

    def __init__(
        self,
        client: ServiceBusClient,
        *,
        admin: ServiceBusAdministrationClient | None,
        senders: int,
        timeouts: Timeouts = _TIMEOUTS,
    ) -> None:
        if senders < 1:
            raise ValueError(f"senders must be at least 1, not {senders}")
        self._links = Links(client, timeouts)
        self._admin = admin
        self._pools: dict[str, SenderPool] = {}
        self._receivers: dict[str, Receiver] = {}
        self._sends = GroupCommit(self._flush, limit=_CALLS_PER_GROUP, lanes=senders)

    async def close(self) -> None:
        await self._links.close()
        if self._admin:
            await self._admin.close()

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        check_messages(messages)
        await self._sends.submit(destination, [to_sdk(message) for message in messages])

    async def _flush(
        self, destination: str, calls: list[list[AmqpAnnotatedMessage]]
    ) -> Sequence[Exception | None]:
        if destination not in self._pools:
            self._pools[destination] = SenderPool(self._links, destination)
        return await self._pools[destination].send(calls)

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        return await self._receiver(source).receive(limit, wait)

    async def complete(self, delivery: Delivery) -> None:
        await self._receiver(delivery.source).complete(delivery)

    async def abandon(self, delivery: Delivery) -> None:
        await self._receiver(delivery.source).abandon(delivery)

    async def renew(self, delivery: Delivery) -> None:
        await self._receiver(delivery.source).renew(delivery)

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        messages = await self._receiver(source).peek(start, limit)
        return [to_delivery(message, source) for message in messages]

    def _receiver(self, source: Source) -> Receiver:
        if source.path not in self._receivers:
            self._receivers[source.path] = Receiver(self._links, source)
        return self._receivers[source.path]

    async def depth(self, queue: Queue) -> Depth:
        if self._admin is None:
            total, scheduled = await self._count_by_peeking(queue)
            dead_letters, _ = await self._count_by_peeking(DeadLetters(queue))
            return Depth(total - scheduled, scheduled, dead_letters)
        try:
            async with asyncio.timeout(self._links.timeouts.open):
                return await _reported_depth(self._admin, queue)
        except Exception as error:
            action = f"count the messages of {queue.path}"
            raise failures.outage(error, action, failures.COUNTING_ROLE) from error

    async def _count_by_peeking(self, source: Source) -> tuple[int, int]:
        """How many messages there are, and how many of those are scheduled."""
        receiver, now = self._receiver(source), datetime.now(UTC)
        total = scheduled = start = 0
        while total < MAX_COUNTED and (page := await receiver.peek(start, MAX_COUNTED - total)):
            total += len(page)
            scheduled += sum((each.scheduled_enqueue_time_utc or now) > now for each in page)
            start = (page[-1].sequence_number or 0) + 1
        return total, scheduled


async def _reported_depth(admin: ServiceBusAdministrationClient, queue: Queue) -> Depth:
    if isinstance(queue, Subscription):
        # A scheduled message waits in the topic, so a subscription has none.
        fed = await admin.get_subscription_runtime_properties(queue.topic, queue.name)
        return Depth(fed.active_message_count or 0, 0, fed.dead_letter_message_count or 0)
    counts = await admin.get_queue_runtime_properties(queue.name)
    return Depth(
        counts.active_message_count or 0,
        counts.scheduled_message_count or 0,
        counts.dead_letter_message_count or 0,
    )
