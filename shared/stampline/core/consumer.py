"""What becomes of a queued message: applied, sent again for later, or dead-lettered.

The trigger can only complete a message, by returning, or abandon it, by raising. Abandoning has
no back-off and records no reason. So every retry is a scheduled copy, and a dead letter is a copy
that carries its reason and raises until its deliveries run out.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from opentelemetry.trace import SpanKind
from pydantic import ValidationError

from stampline.core import dead_letters, telemetry
from stampline.core.backend import Backend
from stampline.core.clock import SECOND
from stampline.core.dead_letters import DETAIL, REASON
from stampline.core.dispatch import MIRROR
from stampline.core.entity import Entity
from stampline.core.errors import DeadLetter, TargetMissing, Throttled, Unavailable, Undecodable
from stampline.core.holding import Hold
from stampline.core.model import Model
from stampline.core.operation import Envelope, Operation
from stampline.core.ports import Message
from stampline.core.processing import Processor
from stampline.core.pulses import Pulse
from stampline.core.subscribers import with_effect
from stampline.core.topology import COMMANDS

log = logging.getLogger(__name__)

_ATTEMPTS = "stamplineAttempts"
_HANDLER_ATTEMPTS = 3
_DETAIL_LIMIT = 1000


class _Attempts(Model):
    """How a message's earlier copies fared."""

    count: int = 0
    handler_errors: int = 0
    failing_since: int | None = None
    # The sum of the delays since the target was first missed. Unlike the time that has passed, it
    # does not grow in a backlog or a restart, which hold up the target's creation just as much.
    missed_for: float = 0

    @classmethod
    def of(cls, message: Message) -> "_Attempts":
        if _ATTEMPTS in message.properties:
            with suppress(ValidationError):
                return cls.model_validate_json(message.properties[_ATTEMPTS])
        return _FIRST


_FIRST = _Attempts()


class Consumer:
    def __init__(
        self,
        backend: Backend,
        entities: Mapping[str, Entity[Any]],
        before_commits: Callable[[], Awaitable[None]],
        beat: Callable[[Pulse], None],
    ) -> None:
        self._beat = beat
        self._before_commits = before_commits
        self._backend = backend
        self._entities = entities
        self._processor = Processor(backend)

    async def consume(self, message: Message) -> None:
        """Returns when the message may be completed: it has a record, or a copy has been sent."""
        if REASON in message.properties:
            raise DeadLetter(f"{message.properties[REASON]!r}: moving it to the dead letters")
        hold = Hold(self._backend)
        while copy := await self._handle(message):
            if await hold.sent(COMMANDS, [copy]):
                return

    async def _handle(self, message: Message) -> Message | None:
        """Applies the message, or gives the copy that must take its place."""
        attempts = _Attempts.of(message)
        envelope = None
        try:
            envelope = Envelope.decode(message.body)
            with telemetry.span(
                "apply", SpanKind.CONSUMER, envelope.traceparent, envelope.fields
            ) as traceparent:
                if traceparent != envelope.traceparent:
                    envelope = envelope.model_copy(update={"traceparent": traceparent})
                operation = Operation.open(envelope, self._entities)
                await self._process(operation, attempts, mirrored=MIRROR in message.properties)
        except Undecodable as error:
            return await self._dead_letter(message, envelope, "Undecodable", str(error))
        except TargetMissing:
            telemetry.retries.add(1, {"reason": "TargetMissing"})
            delay = self._backend.back_off(attempts.count)
            missed_for = attempts.missed_for + delay
            return self._later(message, attempts, delay, missed_for=missed_for, failing_since=None)
        except Unavailable as error:
            now = self._backend.clock()
            since = attempts.failing_since or now
            if now - since >= self._backend.timings.patience * SECOND:
                return await self._dead_letter(message, envelope, "RetriesExhausted", str(error))
            if attempts.failing_since is None:
                _log(logging.WARNING, envelope, "will be retried: %s", error)
            telemetry.retries.add(1, {"reason": type(error).__name__})
            delay = self._backend.back_off(attempts.count)
            return self._later(message, attempts, delay, missed_for=0, failing_since=since)
        except Exception as error:
            # A bad release must not look like a dead consumer, or it takes every stamp out.
            self._beat("consumer")
            errors = attempts.handler_errors + 1
            if errors >= _HANDLER_ATTEMPTS:
                _log(
                    logging.ERROR,
                    envelope,
                    "keeps failing with %s",
                    telemetry.without_message(error),
                )
                detail = f"{type(error).__name__}: {error}"
                return await self._dead_letter(message, envelope, "HandlerError", detail)
            telemetry.retries.add(1, {"reason": "HandlerError"})
            delay = self._backend.back_off(attempts.count)
            return self._later(message, attempts, delay, handler_errors=errors)
        return None

    async def _process(self, operation: Operation, attempts: _Attempts, *, mirrored: bool) -> None:
        may_wait = attempts.missed_for < self._backend.timings.grace

        ready: Operation | None = None

        async def attempt(*, likely_duplicate: bool) -> None:
            nonlocal ready
            await self._before_commits()
            # An effect's outcome is kept for the second attempt, which need not call it again.
            ready = ready or await with_effect(operation, self._entities, self._backend)
            if ready:
                await self._processor.process(
                    ready, may_wait=may_wait, likely_duplicate=likely_duplicate
                )
            self._beat("consumer")

        try:
            await attempt(likely_duplicate=mirrored)
        except Unavailable as error:
            if isinstance(error, Throttled):
                self._beat("throttled")
            age = (self._backend.clock() - operation.envelope.accepted_at) / SECOND
            if operation.ref.entity.expires_after and age > self._backend.timings.probe_deadline:
                return  # Nobody is waiting for this probe any more.
            # A brief fault is over sooner than a copy would come back. In a long one, this pause
            # keeps a backlog from circling through the broker at full speed.
            await asyncio.sleep(self._backend.back_off(0))
            await attempt(likely_duplicate=True)

    def _later(
        self, message: Message, attempts: _Attempts, delay: float, **changes: float | None
    ) -> Message:
        attempts = attempts.model_copy(update={"count": attempts.count + 1, **changes})
        return replace(
            message,
            id=self._backend.new_id(),
            properties={_ATTEMPTS: attempts.model_dump_json()},
            deliver_at=self._backend.clock() + round(delay * SECOND),
        )

    async def _dead_letter(
        self, message: Message, envelope: Envelope | None, reason: str, detail: str
    ) -> Message:
        _log(logging.ERROR, envelope, "is being dead-lettered: %s", reason)
        self._beat("consumer")
        telemetry.dead_letters.add(1, {"reason": reason})
        if envelope:
            # A timer notes it later if the store is down now.
            with suppress(Unavailable):
                await dead_letters.note(self._backend, envelope, reason)
        detail = detail[:_DETAIL_LIMIT].encode(errors="replace").decode()
        properties = {REASON: reason, DETAIL: detail}
        return replace(message, id=self._backend.new_id(), properties=properties, deliver_at=None)


def _log(level: int, envelope: Envelope | None, text: str, argument: object) -> None:
    name = envelope.operation if envelope else "(unknown)"
    log.log(
        level, f"Operation %s {text}", name, argument, extra=envelope.fields if envelope else None
    )
