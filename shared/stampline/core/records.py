"""The record of an operation: its inbox marker, its outbox, its status and its audit trail."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from stampline.core import sort_keys
from stampline.core.callers import Caller
from stampline.core.entity import REACTIONS, Entity, Ref
from stampline.core.errors import Rejected
from stampline.core.hashing import short_hash
from stampline.core.model import Deletion, Event
from stampline.core.operation import (
    EARLIEST,
    FORMAT,
    TIME_SPAN,
    Envelope,
    Operation,
    check_format,
)
from stampline.core.ports import Document, KeyRange
from stampline.core.versions import dump

# A correction is healing's own record. It only moves a tally.
Outcome = Literal["rejected", "applied", "erased", "correction"]

# Sort keys: an entity's records that changed it, its other records, all that feed a tally, and
# all with business events.
JOURNAL = "journal"
NO_EVENTS = "no_events"
TALLIED = "tallied"
BY_TIME = "by_time"

DIGEST_MODULUS = 2**128


class Failure(TypedDict):
    code: str
    message: str
    httpStatus: int


class Record(TypedDict):
    id: str
    partition: str
    kind: Literal["record"]
    format: int
    rank: int
    sort: dict[str, str]
    entity: str
    entityId: str
    parentId: str | None
    command: str
    fingerprint: str
    acceptedAt: int
    # The stamp that accepted the command, and the region that committed it.
    origin: str
    region: str
    caller: dict[str, Any]
    traceparent: str | None
    outcome: Outcome
    # Never before `acceptedAt`.
    position: int
    # One line per event: its name, version and JSON. It is one opaque string because the
    # change-feed trigger rewrites anything that looks like a date.
    events: str
    hash: str
    created: NotRequired[bool]
    deletes: NotRequired[bool]
    # What it added to its entity's tallies.
    counts: NotRequired[str]
    # By event, as the committing release knew them. The release that reads the feed may be older.
    subscribers: NotRequired[dict[str, list[str]]]
    error: NotRequired[Failure]
    ttl: NotRequired[int]


def applied(operation: Operation, region: str, position: int, events: Sequence[Event]) -> Record:
    lines = "\n".join(
        [f"{type(each).__name__} {each.schema_version} {dump(each)}" for each in events]
    )
    record = _record(operation.envelope, operation.ref.entity, region, "applied", position, lines)
    if deletes(events):
        record["deletes"] = True
    if subscribers := operation.ref.entity.subscribers:
        record["subscribers"] = {
            kind: [name for name, each in subscribers.items() if kind in each.events]
            for kind in (type(event).__name__ for event in events)
        }
    return record


def deletes(events: Sequence[Event]) -> bool:
    return any(isinstance(event, Deletion) for event in events)


def rejected(envelope: Envelope, region: str, why: Rejected) -> Record:
    record = _record(envelope, None, region, "rejected", envelope.accepted_at, "")
    record["error"] = {"code": why.code, "message": why.message, "httpStatus": why.http_status}
    return record


def correction(ref: Ref, id: str, position: int, counts: str, stamp: str, region: str) -> Record:
    envelope = Envelope(
        format=FORMAT,
        operation=id,
        entity=ref.entity.name,
        entity_id=ref.id,
        parent_id=ref.parent_id,
        command="",
        data={},
        fingerprint=id,
        accepted_at=position,
        origin=stamp,
        caller=Caller(subject="healing", tenant=ref.tenant),
    )
    record = _record(envelope, ref.entity, region, "correction", position, "")
    record["counts"] = counts
    return record


def erased(record: Record) -> Record | None:
    """The record without its text, or None if it has none. Its hash stays, so digests hold."""
    if record["events"]:
        rank = _rank(_ERASED, record["acceptedAt"])
        sort = {key: value for key, value in record["sort"].items() if key != BY_TIME}
        return {**record, "outcome": "erased", "events": "", "rank": rank, "sort": sort}
    error = record.get("error")
    if error and error["message"] != error["code"]:
        # Still a rejection, which another region's success must be able to overtake.
        return {**record, "error": {**error, "message": error["code"]}, "rank": record["rank"] + 1}
    return None


def as_record(document: Document) -> Record:
    if document["format"] != FORMAT:
        check_format(document["format"])
    return document  # type: ignore[return-value]


class StoredEvent(NamedTuple):
    name: str
    version: int
    data: str


def events_of(record: Record) -> list[StoredEvent]:
    events = []
    for line in record["events"].split("\n") if record["events"] else ():
        name, version, data = line.split(" ", 2)
        events.append(StoredEvent(name, int(version), data))
    return events


def add_to_digest(digest: int, record: Record) -> int:
    """A digest is the sum of its records' hashes, so their order does not matter."""
    return (digest + int(record["hash"], 16)) % DIGEST_MODULUS


def journal_of(ref: Ref) -> KeyRange:
    return sort_keys.under(JOURNAL, ref.partition, ref.entity.name, ref.id, partition=ref.partition)


# When two regions record one operation, the copy in the highest tier survives, and within a tier
# the earliest accepted. So a journal may swap a record for another copy, but never loses one.
_REJECTED, _NO_CHANGE, _CHANGED, _ERASED = range(1, 5)


def _rank(tier: int, accepted_at: int) -> int:
    return tier * TIME_SPAN - (accepted_at - EARLIEST)


def _record(
    envelope: Envelope,
    entity: Entity[Any] | None,
    region: str,
    outcome: Outcome,
    position: int,
    events: str,
) -> Record:
    changes = bool(events) or outcome == "correction"
    partition, place = envelope.partition, (sort_keys.encode(position), envelope.operation)
    in_entity = sort_keys.join(partition, envelope.entity, envelope.entity_id, *place)
    sort = {JOURNAL if changes else NO_EVENTS: in_entity}
    if changes and entity and entity.tallies:
        sort[TALLIED] = sort_keys.join(partition, envelope.entity, *place)
    tier = _CHANGED if changes else _REJECTED if outcome == "rejected" else _NO_CHANGE
    record: Record = {
        "id": envelope.operation,
        "partition": partition,
        "kind": "record",
        "format": FORMAT,
        "rank": _rank(tier, envelope.accepted_at),
        "sort": sort,
        "entity": envelope.entity,
        "entityId": envelope.entity_id,
        "parentId": envelope.parent_id,
        "command": envelope.command,
        "fingerprint": envelope.fingerprint,
        "acceptedAt": envelope.accepted_at,
        "origin": envelope.origin,
        "region": region,
        "caller": Caller.__pydantic_serializer__.to_python(envelope.caller, exclude_defaults=True),
        "traceparent": envelope.traceparent,
        "outcome": outcome,
        "position": position,
        "events": events,
        "hash": short_hash(envelope.operation, envelope.accepted_at, region, position, events),
    }
    if entity and entity.expires_after:
        record["ttl"] = entity.expires_after
    elif events and envelope.entity != REACTIONS:
        sort[BY_TIME] = sort_keys.join("", sort_keys.encode(envelope.accepted_at), record["id"])
    return record
