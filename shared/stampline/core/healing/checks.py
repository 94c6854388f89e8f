"""What a check asks for, and the rule for when a mismatch may be healed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stampline.core.backend import Timings
from stampline.core.entity import Entity
from stampline.core.operation import EARLIEST, TIME_SPAN
from stampline.core.ports import Document
from stampline.core.records import JOURNAL, TALLIED

CHECKS_PER_MESSAGE = 32


@dataclass(slots=True)
class Check:
    """Compare an entity with its journal or, with no `id`, a tally with its records."""

    partition: str
    entity: str
    id: str
    # Every copy of a record lies at or after the acceptance of the copy that survives.
    since: int = EARLIEST + TIME_SPAN
    # What the feed showed. A read can lag the feed, and proves nothing until it shows these too.
    records: list[str] = field(default_factory=list)
    documents: dict[str, tuple[int, str]] = field(default_factory=dict)
    # The mismatches of the look before, by document, with the value of `waited` when first seen.
    mismatches: dict[str, tuple[str, float]] = field(default_factory=dict)
    waited: float = 0

    @property
    def address(self) -> tuple[str, str, str]:
        return self.partition, self.entity, self.id


def needs_check(document: Document, entities: Mapping[str, Entity[Any]]) -> bool:
    kind = document.get("kind")
    if kind == "record":
        if JOURNAL not in document["sort"] or document["outcome"] == "erased":
            return False
    elif kind not in ("entity", "tally"):
        return False
    # An entity that only a later release knows is checked by an instance of that release.
    entity = entities.get(document["entity"])
    return entity is None or (entity.any_region and not entity.expires_after)


def checks_for(documents: Iterable[Document]) -> list[Check]:
    """One check for each entity and each tally, however many of the documents concern it."""
    checks: dict[tuple[str, str, str], Check] = {}
    for document in documents:
        ids = [document.get("entityId", ""), *([""] if TALLIED in document["sort"] else [])]
        for id in ids:
            address = (document["partition"], document["entity"], id)
            check = checks.get(address) or checks.setdefault(address, Check(*address))
            if document["kind"] == "record":
                check.since = min(check.since, document["acceptedAt"])
                check.records.append(document["hash"])
            else:
                check.documents[document["id"]] = (document["rank"], document["digest"])
    return list(checks.values())


class Look:
    """One attempt at a check."""

    def __init__(self, check: Check, timings: Timings) -> None:
        self.check = check
        self.awaited = set(check.records)
        self.mismatches: dict[str, tuple[str, float]] = {}
        self.heals = 0
        self.lagging = False
        self._timings = timings

    def lags_the_feed(self, documents: Mapping[str, Document]) -> bool:
        """A record that was replaced never shows, so this is given up on in the end."""
        behind = bool(self.awaited) or any(
            id not in documents
            or (documents[id]["rank"] <= rank and documents[id]["digest"] != digest)
            for id, (rank, digest) in self.check.documents.items()
        )
        self.lagging = behind and self.check.waited < self._timings.replication_patience
        return self.lagging

    def may_heal(self, id: str, mismatch: str, *, at_once: bool, records_missing: bool) -> bool:
        """Unless `at_once`, it may be replication under way, and must first stand still."""
        check, timings = self.check, self._timings
        earlier, since = check.mismatches.get(id, (mismatch, check.waited))
        needed = timings.replication_patience if records_missing else timings.quiet_period
        if at_once or (earlier == mismatch and check.waited - since >= needed):
            self.heals += 1
            return True
        # A mismatch that moved did so through a change, which has a check of its own.
        if earlier == mismatch:
            self.mismatches[id] = (mismatch, since)
        return False
