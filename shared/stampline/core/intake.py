"""Accepting a command: it is safe once the broker has it, and the store is not involved."""

import json
from collections.abc import Awaitable, Callable, Sequence, Set
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Any

from opentelemetry.trace import SpanKind
from pydantic import BaseModel

from stampline.core import telemetry
from stampline.core.backend import Backend
from stampline.core.callers import ANONYMOUS, Caller
from stampline.core.clock import SECOND
from stampline.core.entity import Ref
from stampline.core.hashing import short_hash
from stampline.core.model import Command
from stampline.core.operation import FORMAT, Envelope
from stampline.core.ports import Message
from stampline.core.versions import dump_command

_CANONICAL = json.JSONEncoder(sort_keys=True)


@dataclass(slots=True)
class Submission:
    ref: Ref
    command: Command
    # Submissions that share this id and a partition have one effect between them.
    operation: str
    caller: Caller = ANONYMOUS
    if_match: tuple[str, ...] | None = None
    traceparent: str | None = None
    delay: float = 0


class Intake:
    def __init__(
        self, backend: Backend, send: Callable[[Sequence[Message]], Awaitable[None]]
    ) -> None:
        self._send = send
        self._backend = backend
        self._last_accepted_at = 0

    async def accept(self, *submissions: Submission) -> Sequence[Envelope]:
        """Raises `Unavailable` unless a broker confirms in time that it has them all."""
        if not telemetry.is_tracing():
            return await self._accept(submissions)
        with ExitStack() as spans:
            return await self._accept(
                [
                    replace(each, traceparent=spans.enter_context(_span(each)))
                    for each in submissions
                ]
            )

    async def _accept(self, submissions: Sequence[Submission]) -> Sequence[Envelope]:
        envelopes, messages = [], []
        for submission in submissions:
            envelopes.append(envelope := self._envelope(submission))
            due = envelope.accepted_at if submission.delay else None
            # Not the operation's id, or duplicate detection would drop a resubmission.
            messages.append(Message(self._backend.new_id(), envelope.encode(), deliver_at=due))
        await self._send(messages)
        return envelopes

    def _envelope(self, submission: Submission) -> Envelope:
        # Two commands accepted here keep their order even if the clock stands still or steps back.
        self._last_accepted_at = max(self._backend.clock(), self._last_accepted_at + 1)
        accepted_at = self._last_accepted_at + round(submission.delay * SECOND)
        return envelope_for(submission, accepted_at, self._backend.name)


def envelope_for(submission: Submission, accepted_at: int, origin: str) -> Envelope:
    ref, command = submission.ref.checked(), submission.command
    if ref.tenant != submission.caller.tenant:
        raise ValueError("a caller can address only its own tenant's entities")
    name = ref.entity.decider_for(type(command)).command.__name__
    return Envelope(
        format=FORMAT,
        operation=submission.operation,
        entity=ref.entity.name,
        entity_id=ref.id,
        parent_id=ref.parent_id,
        command=name,
        version=command.schema_version,
        data=dump_command(command),
        if_match=submission.if_match,
        fingerprint=short_hash(ref.id, name, _content_of(command), *submission.if_match or ()),
        accepted_at=accepted_at,
        origin=origin,
        caller=submission.caller,
        traceparent=submission.traceparent,
    )


def _content_of(command: Command) -> str:
    """The same for the same request, in any process and in a release that has added a field."""
    given = command.model_dump(
        mode="json", exclude_unset=True, exclude_defaults=True, by_alias=False, warnings=False
    )
    return _CANONICAL.encode(_sets_sorted(command, given))


def _sets_sorted(value: object, dumped: Any) -> Any:
    if isinstance(dumped, list) and isinstance(value, Set):
        return sorted(dumped, key=_CANONICAL.encode)
    if isinstance(dumped, list) and isinstance(value, list | tuple):
        return [_sets_sorted(*pair) for pair in zip(value, dumped, strict=False)]
    if isinstance(dumped, dict) and isinstance(value, (dict, BaseModel)):
        inner = value if isinstance(value, dict) else vars(value)
        for name, each in dumped.items():
            if isinstance(each, (list, dict)):
                dumped[name] = _sets_sorted(inner.get(name), each)
    return dumped


def _span(submission: Submission) -> AbstractContextManager[str | None]:
    fields = telemetry.fields(submission.operation, submission.ref.entity.name, submission.ref.id)
    return telemetry.span("accept", SpanKind.PRODUCER, submission.traceparent, fields)
