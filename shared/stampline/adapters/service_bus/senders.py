"""Sending to one queue or topic, in batches, through a pool of long-lived senders."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from azure.servicebus import ServiceBusMessageBatch
from azure.servicebus.aio import ServiceBusSender
from azure.servicebus.amqp import AmqpAnnotatedMessage
from azure.servicebus.exceptions import MessageSizeExceededError

from stampline.adapters.service_bus import failures
from stampline.adapters.service_bus.links import Links
from stampline.core.errors import Refused


class SenderPool:
    """Lends each sender to one coroutine at a time, because the SDK's break when shared.

    It grows to the number of calls to `send` that overlap, which the caller limits.
    """

    def __init__(self, links: Links, destination: str) -> None:
        self._links = links
        self._destination = destination
        # With the time of last use, the most recent last, so that spare senders age out.
        self._idle: deque[tuple[ServiceBusSender, float]] = deque()

    async def send(self, calls: Sequence[Sequence[AmqpAnnotatedMessage]]) -> list[Exception | None]:
        """Sends the messages of several callers together, and gives each caller its outcome."""
        shipment = _Shipment(calls)
        try:
            await self._ship(shipment)
        except Exception as error:
            for parcel in shipment.waiting:
                shipment.errors[parcel.caller] = shipment.errors[parcel.caller] or error
        return [error and self._explain(error) for error in shipment.errors]

    async def _ship(self, shipment: "_Shipment") -> None:
        retried = False
        while shipment.waiting:
            sender = await self._borrow()
            try:
                await shipment.send_next(sender, self._links.timeouts.request)
            except Exception as error:
                if failures.is_busy(error):
                    self._give_back(sender)
                    raise
                self._links.discard(sender)
                if failures.blames_a_message(error):
                    shipment.isolate(error)
                elif retried or failures.is_an_answer(error):
                    raise
                else:
                    # The batch may be stored already. Its ids are the same, so receivers can tell.
                    retried = True
                    # Whatever broke this connection has probably broken the idle ones too.
                    self._retire(unused_for=0)
            else:
                self._give_back(sender)

    async def _borrow(self) -> ServiceBusSender:
        self._retire(unused_for=self._links.timeouts.idle)
        if self._idle:
            return self._idle.pop()[0]
        # The SDK's queue and topic senders are the same thing.
        return await self._links.open(lambda client: client.get_queue_sender(self._destination))

    def _give_back(self, sender: ServiceBusSender) -> None:
        self._idle.append((sender, time.monotonic()))

    def _retire(self, *, unused_for: float) -> None:
        while self._idle and time.monotonic() - self._idle[0][1] >= unused_for:
            self._links.discard(self._idle.popleft()[0])

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, MessageSizeExceededError):
            return Refused(f"a message is too large for {self._destination}")
        return failures.outage(error, f"send to {self._destination}", failures.SENDER_ROLE)


class _Parcel(NamedTuple):
    caller: int
    message: AmqpAnnotatedMessage


class _Shipment:
    """The messages still to be sent, in order, and each caller's error so far."""

    def __init__(self, calls: Sequence[Sequence[AmqpAnnotatedMessage]]) -> None:
        self.waiting = deque(
            _Parcel(caller, message) for caller, call in enumerate(calls) for message in call
        )
        self.errors: list[Exception | None] = [None] * len(calls)
        self._in_batch = 0
        # How many of the next messages were in a refused batch, and so travel alone.
        self._suspects = 0

    async def send_next(self, sender: ServiceBusSender, timeout: float) -> None:
        batch = await sender.create_message_batch()
        try:
            self._fill(batch)
        except Exception as error:
            # The message that does not fit, or cannot be encoded, comes first in the next batch.
            if not len(batch):
                self._drop_first(error)
                return
        self._in_batch = len(batch)
        # The SDK's own timeout does not cover a socket that takes no more bytes.
        async with asyncio.timeout(timeout):
            await sender.send_messages(batch, timeout=timeout)
        self._advance(len(batch))

    def isolate(self, error: Exception) -> None:
        """Narrows the refusal of the last batch down to the message that caused it."""
        if self._in_batch == 1:
            self._drop_first(error)
        else:
            self._suspects = self._in_batch

    def _fill(self, batch: ServiceBusMessageBatch) -> None:
        for parcel in self.waiting:
            batch.add_message(parcel.message)
            if self._suspects:
                return

    def _drop_first(self, error: Exception) -> None:
        self.errors[self.waiting[0].caller] = error
        self._advance(1)

    def _advance(self, count: int) -> None:
        for _ in range(count):
            self.waiting.popleft()
        self._suspects = max(0, self._suspects - count)
