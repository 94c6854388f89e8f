"""Folding an entity's records into its state, and the document that caches the result."""

from typing import Any

from stampline.core import sort_keys, tallies, versions
from stampline.core.clock import to_datetime
from stampline.core.entity import Entity, Ref
from stampline.core.errors import NewerFormat
from stampline.core.hashing import short_hash
from stampline.core.model import State, StateT, Stored
from stampline.core.operation import FORMAT, TIME_SPAN, check_format
from stampline.core.ports import Document
from stampline.core.records import Record, add_to_digest, events_of

# The sort key of deleted entities whose text is still to be erased, by time of deletion.
TO_ERASE = "to_erase"
# That of children, by which erasure finds even one whose records were lost with a region.
CHILDREN = "children"

_NOTHING: Document = {
    "position": 0,
    "count": 0,
    "digest": "0",
    "state": None,
    "version": 1,
    "deletedBy": None,
    "createdAt": 0,
    "updatedAt": 0,
}


class Fold:
    """What a run of one entity's records adds up to, from a document, a checkpoint or nothing.

    Events are evolved only when the state is asked for, since most checks need just the digest.
    """

    def __init__(self, ref: Ref, start: Document | None = None) -> None:
        if start:
            check_format(start.get("format", FORMAT))
            versions.require_known(ref.entity.state, start["version"])
        else:
            start = _NOTHING
        self.ref = ref
        self.position: int = start["position"]
        self.count: int = start["count"]
        self.digest = int(start["digest"], 16)
        self.deleted_by: str | None = start["deletedBy"]
        self.created_at: int = start["createdAt"]
        self.updated_at: int = start["updatedAt"]
        # What the records added to the tallies, and how many corrections that took. These are
        # known only from a checkpoint or from nothing.
        self.counted = tallies.decode(start.get("counted"))
        self.corrections: int = start.get("corrections", 0)
        self._text: str | None = start["state"]
        # Then the state is of no use, and must be folded anew from the journal.
        self.outdated = is_outdated(ref.entity, start)
        self._state: State | None = None
        self._unevolved: list[Record] = []

    @property
    def deleted(self) -> bool:
        return self.deleted_by is not None

    @property
    def complete(self) -> bool:
        """False while the record that creates the entity has not been folded."""
        return self.deleted or self._text is not None or self.state is not None

    @property
    def state(self) -> State | None:
        if self._state is None and self._text:
            self._state = versions.load(
                self.ref.entity.state, self._text, self.ref.entity.state.schema_version
            )
        # An edit can be accepted before its entity's creation. It applies straight after it.
        for index, record in enumerate(self._unevolved):
            if self._evolve(record):
                rest, self._unevolved = self._unevolved, []
                for other in rest[:index] + rest[index + 1 :]:
                    self._evolve(other)
                break
        return self._state

    def add(self, record: Record) -> None:
        """Folds in the next record in order of position."""
        self.position = record["position"]
        if "counts" in record:
            self.counted = tallies.plus(self.counted, tallies.decode(record["counts"]))
        if record["outcome"] == "correction":
            self.corrections += 1
            return
        accepted_at = record["acceptedAt"]
        self.count += 1
        self.digest = add_to_digest(self.digest, record)
        if accepted_at < self.created_at or not self.created_at:
            self.created_at = accepted_at
        if accepted_at > self.updated_at:
            self.updated_at = accepted_at
        if self.deleted_by is not None:
            return
        if record.get("deletes"):
            self.deleted_by, self._state, self._text, self._unevolved = record["id"], None, None, []
        else:
            self._unevolved.append(record)

    def _evolve(self, record: Record) -> bool:
        entity = self.ref.entity
        for name, version, data in events_of(record):
            evolver = entity.evolvers.get(name)
            if evolver is None:
                raise NewerFormat(f"no function evolves {name!r} of {entity.name!r}")
            state = self._state or entity.initial
            if state is None and not evolver.creates:
                return False
            # The event is read back from its record, so a refold can never see a different one.
            self._state = evolver.function(state, versions.load(evolver.event, data, version))
            self._text = None
            if not isinstance(self._state, entity.state):
                raise TypeError(f"{evolver.function.__name__} must return {entity.state.__name__}")
        return self._state is not None

    def content(self) -> dict[str, Any]:
        state = self.state
        if state is not None and self._text is None:
            self._text = versions.dump(state)
        return {
            "position": self.position,
            "count": self.count,
            "digest": f"{self.digest:032x}",
            # JSON in a string, which keeps every number exact.
            "state": self._text,
            "version": self.ref.entity.state.schema_version,
            "deletedBy": self.deleted_by,
            "createdAt": self.created_at,
            "updatedAt": self.updated_at,
        }

    def snapshot(self) -> Document:
        counted = tallies.encode(self.counted)
        return {**self.content(), "counted": counted, "corrections": self.corrections}

    def document(self, stamp: str, region: str, now: int) -> dict[str, Any]:
        ref = self.ref
        document: dict[str, Any] = {
            "id": ref.document_id,
            "partition": ref.partition,
            "kind": "entity",
            "format": FORMAT,
            # A deletion outranks any edit that another region made at the same time.
            "rank": now + TIME_SPAN * self.deleted,
            "sort": {},
            "entity": ref.entity.name,
            "entityId": ref.id,
            "parentId": ref.parent_id,
            "origin": stamp,
            "region": region,
            **self.content(),
        }
        if self.deleted:
            document["deletedAt"] = now
            document["sort"] = to_erase(document)
        elif document["state"] is not None:
            # Reading it back proves that readers will be able to.
            stored = stored_in(ref.entity, document)
            document["sort"] = {
                way.key: way.key_of(stored, ref.tenant) for way in ref.entity.listings.values()
            }
            if ref.entity.parent:
                document["sort"][CHILDREN] = sort_keys.join(*ref.address)
        if ref.entity.expires_after:
            document["ttl"] = ref.entity.expires_after
        return document


def is_outdated(entity: Entity[Any], content: Document) -> bool:
    return content["state"] is not None and content["version"] < entity.state.schema_version


def is_deleted(document: Document | None) -> bool:
    return document is not None and document["deletedBy"] is not None


def to_erase(deleted: Document) -> dict[str, str]:
    when = sort_keys.encode(deleted["deletedAt"])
    return {TO_ERASE: sort_keys.join("", when, deleted["partition"], deleted["id"])}


def stored_in(entity: Entity[StateT], document: Document) -> Stored[StateT]:
    """The entity in a document that is not a deleted one's."""
    check_format(document["format"])
    versions.require_known(entity.state, document["version"])
    state = entity.state.model_validate_json(document["state"])
    created_at = updated_at = to_datetime(document["createdAt"])
    if document["updatedAt"] != document["createdAt"]:
        updated_at = to_datetime(document["updatedAt"])
    return Stored(document["entityId"], document["parentId"], state, created_at, updated_at)


def content_tag(content: Document) -> str:
    """Changes with what a reader sees. Unlike the store's ETag, it holds in every region."""
    return short_hash(content["state"], content["updatedAt"])
