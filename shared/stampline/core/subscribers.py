"""Subscribers react to an event by issuing commands.

A reaction is itself an operation, on an entity of the library's, with an id made from the
subscriber and the event. So it has one record however many stamps see the event, and the retries
and dead letters of any command. That record holds the commands, which the feed then queues.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from stampline.core import effects, versions
from stampline.core.backend import Backend
from stampline.core.callers import Caller
from stampline.core.clock import SECOND, to_datetime, to_microseconds
from stampline.core.dispatch import MIRROR
from stampline.core.entity import REACTIONS, Entity, Ref, Subscriber
from stampline.core.errors import InvalidWorkload, NewerFormat
from stampline.core.hashing import derived_id, short_hash
from stampline.core.intake import Submission, envelope_for
from stampline.core.model import Command, Event, Model, State
from stampline.core.operation import Envelope, Operation
from stampline.core.ports import Message
from stampline.core.records import Record, StoredEvent, events_of
from stampline.core.relay import event_id


@dataclass(frozen=True)
class Send:
    """A command that a subscriber issues. `delay` counts from the time of the event."""

    entity: Entity[Any]
    id: str
    command: Command
    _: KW_ONLY
    parent_id: str | None = None
    delay: timedelta = timedelta()


class Occurrence(Model):
    """Which entity an event happened to, when, and at whose request."""

    id: str
    parent_id: str | None = None
    event_id: str
    time: datetime
    caller: Caller
    # For this subscriber and event: the same at every stamp, on every attempt.
    idempotency_key: str = ""


class CommandIssued(Event):
    envelope: Envelope


class React(Command):
    subscriber: str
    entity: str
    event: str
    version: int
    data: str
    occurrence: Occurrence
    origin: str
    # An effect's, put in once it has been called.
    outcome: list[CommandIssued] | None = None


class Reactions(State):
    pass


def run_subscriber(subscriber: Subscriber, event: Event, occurrence: Occurrence) -> list[Send]:
    return _sends(_call(subscriber, event, occurrence))


def _call(subscriber: Subscriber, event: Event, occurrence: Occurrence) -> Any:
    return subscriber.function(event, *[occurrence] * subscriber.takes_occurrence)


def _sends(result: Send | Iterable[Send] | None) -> list[Send]:
    return [result] if isinstance(result, Send) else list(result or ())


def _opened(command: React, entities: Mapping[str, Entity[Any]]) -> tuple[Subscriber, Event]:
    source = entities.get(command.entity)
    subscriber = source.subscribers.get(command.subscriber) if source else None
    if subscriber is None or command.event not in subscriber.events:
        raise NewerFormat(f"no subscriber {command.subscriber!r} takes {command.event!r}")
    return subscriber, versions.load(
        subscriber.events[command.event], command.data, command.version
    )


def _issued(
    command: React, sends: list[Send], entities: Mapping[str, Entity[Any]]
) -> list[CommandIssued]:
    occurrence, issued = command.occurrence, []
    for index, send in enumerate(sends):
        if entities.get(send.entity.name) is not send.entity:
            raise InvalidWorkload(f"{send.entity.name} is not among the Api's entities")
        id = derived_id("issued", command.subscriber, occurrence.event_id, str(index))
        ref = Ref(send.entity, send.id, send.parent_id, occurrence.caller.tenant)
        # Just after the event and each other, which is what orders last-accepted-wins edits.
        due = to_microseconds(occurrence.time + max(send.delay, timedelta())) + 1 + index
        submission = Submission(ref, send.command, id, occurrence.caller)
        issued.append(CommandIssued(envelope=envelope_for(submission, due, command.origin)))
    return issued


async def with_effect(
    operation: Operation, entities: Mapping[str, Entity[Any]], backend: Backend
) -> Operation | None:
    """The operation, with its effect's outcome if it has an effect. None if that is recorded."""
    command = operation.command
    if not isinstance(command, React):
        return operation
    subscriber, event = _opened(command, entities)
    if subscriber.timeout is None:
        return operation
    if await effects.is_recorded(backend.store_for(operation.ref.entity), operation.envelope):
        return None
    result = await effects.outcome_of(
        command.subscriber, _call(subscriber, event, command.occurrence), subscriber.timeout
    )
    outcome = _issued(command, _sends(result), entities)
    return replace(operation, command=command.model_copy(update={"outcome": outcome}))


def reactions_for(entities: Mapping[str, Entity[Any]]) -> Entity[Reactions]:
    """Single-writer, so that even a subscriber whose answer varies is heard only once."""
    reactions = Entity(REACTIONS, Reactions)

    @reactions.decide
    def react(_: Reactions, command: React) -> list[CommandIssued]:
        if command.outcome is not None:
            return command.outcome
        return _issued(
            command, run_subscriber(*_opened(command, entities), command.occurrence), entities
        )

    @reactions.evolve
    def issued(state: Reactions, _: CommandIssued) -> Reactions:
        return state

    return reactions


def may_set_off(record: Record, entities: Mapping[str, Entity[Any]]) -> bool:
    source = entities.get(record["entity"])
    return bool(
        record["entity"] == REACTIONS or "subscribers" in record or (source and source.subscribers)
    )


def messages_for(
    record: Record, entities: Mapping[str, Entity[Any]], backend: Backend
) -> Iterator[Message]:
    """What a record sets off: its events' reactions or, if it is a reaction's, its commands."""
    # The stamp that accepted the operation acts at once. The others stand by, as mirrors do.
    standing_by = record["origin"] != backend.name
    wait = round(backend.timings.mirror_delay * SECOND) * standing_by
    for envelope in _envelopes(record, entities):
        now = backend.clock()
        due = max(envelope.accepted_at, now) + wait
        yield Message(
            backend.new_id(),
            envelope.model_copy(update={"traceparent": record["traceparent"]}).encode(),
            {MIRROR: backend.name} if standing_by else {},
            # The microseconds that only order a reaction's commands are no reason to wait.
            deliver_at=due if due > now + SECOND // 1000 else None,
        )


def _envelopes(record: Record, entities: Mapping[str, Entity[Any]]) -> Iterator[Envelope]:
    if record["entity"] == REACTIONS:
        for event in events_of(record):
            yield CommandIssued.model_validate_json(event.data).envelope
        return
    source = entities.get(record["entity"])
    known = source.subscribers if source else {}
    named = record.get("subscribers", {})
    for index, event in enumerate(events_of(record)):
        ours = {name: each for name, each in known.items() if event.name in each.events}
        for name in dict.fromkeys([*ours, *named.get(event.name, ())]):
            occurrence, subscriber = _occurrence(record, index, name), ours.get(name)
            # One that only a later release has is queued, and waits there for that release.
            if not subscriber or subscriber.timeout or _may_respond(subscriber, event, occurrence):
                yield _reaction(record, entities[REACTIONS], name, event, occurrence)


def _may_respond(subscriber: Subscriber, stored: StoredEvent, occurrence: Occurrence) -> bool:
    """A trial run, so that an event which a subscriber ignores costs no message and no write."""
    try:
        event = versions.load(subscriber.events[stored.name], stored.data, stored.version)
        return bool(run_subscriber(subscriber, event, occurrence))
    except Exception:
        # The reaction will fail as well, where it is retried and dead-lettered.
        return True


def reactions_id(entity: str, id: str) -> str:
    """The reactions to an entity's events are kept in its partition, where erasure finds them."""
    return f"{entity}.{short_hash(id)}"


def _occurrence(record: Record, index: int, subscriber: str) -> Occurrence:
    return Occurrence(
        id=record["entityId"],
        parent_id=record["parentId"],
        event_id=event_id(record["id"], index),
        time=to_datetime(record["acceptedAt"]),
        caller=Caller.model_validate(record["caller"]),
        idempotency_key=derived_id("reaction", subscriber, event_id(record["id"], index)),
    )


def _reaction(
    record: Record,
    reactions: Entity[Any],
    subscriber: str,
    event: StoredEvent,
    occurrence: Occurrence,
) -> Envelope:
    command = React(
        subscriber=subscriber,
        entity=record["entity"],
        event=event.name,
        version=event.version,
        data=event.data,
        occurrence=occurrence,
        origin=record["origin"],
    )
    ref = Ref.within(record["partition"], reactions, reactions_id(record["entity"], occurrence.id))
    submission = Submission(ref, command, occurrence.idempotency_key, occurrence.caller)
    return envelope_for(submission, record["acceptedAt"], record["origin"])
