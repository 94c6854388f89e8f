"""The documents behind an entity's tallies.

Each record of a tallied child says what it changed in the sums. Each region adds its own records
to a share of its own, so votes in different regions never conflict. A read adds up the shares, of
which there are as many as regions, however many children there are.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from stampline.core import sort_keys
from stampline.core.entity import Entity
from stampline.core.model import State
from stampline.core.operation import FORMAT, check_format
from stampline.core.ports import Document, KeyRange
from stampline.core.records import Record, add_to_digest

_SHARES = "shares"
MAX_SHARES = 100
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))

# By "tally.name". A sum of zero is left out, so equal sums compare equal.
Sums = Mapping[str, int]


def counted(entity: Entity[Any], state: State | None) -> Sums:
    """What one child adds to its entity's tallies."""
    if state is None:
        return {}
    return {
        f"{tally.name}.{name}": amount
        for tally in entity.tallies.values()
        for name, amount in tally.count(state).items()
        if amount
    }


def plus(sums: Sums, more: Sums, sign: int = 1) -> Sums:
    total = dict(sums)
    for name, amount in more.items():
        if result := total.pop(name, 0) + sign * amount:
            total[name] = result
    return total


def encode(sums: Sums) -> str:
    """Sums are stored in a string, because they can outgrow Cosmos DB's numbers."""
    return _ENCODER.encode(sums)


@lru_cache(maxsize=1024)
def decode(text: str | None) -> Sums:
    return json.loads(text) if text else {}


def share_id(entity: Entity[Any], region: str) -> str:
    return f"tally:{entity.name}:{region}"


def shares_of(entity: Entity[Any], partition: str) -> KeyRange:
    return sort_keys.under(_SHARES, partition, entity.name, partition=partition)


@dataclass(slots=True)
class Share:
    """What one region's records add up to."""

    count: int = 0
    digest: int = 0
    sums: Sums = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Document | None) -> "Share":
        if stored is None:
            return cls()
        check_format(stored.get("format", FORMAT))
        return cls(stored["count"], int(stored["digest"], 16), decode(stored["state"]))

    def add(self, record: Record) -> None:
        self.count += 1
        self.digest = add_to_digest(self.digest, record)
        self.sums = plus(self.sums, decode(record.get("counts")))

    def snapshot(self) -> dict[str, Any]:
        return {"count": self.count, "digest": f"{self.digest:032x}", "state": encode(self.sums)}

    def document(self, entity: Entity[Any], partition: str, region: str, now: int) -> Document:
        return {
            "id": share_id(entity, region),
            "partition": partition,
            "kind": "tally",
            "format": FORMAT,
            "rank": now,
            "sort": {_SHARES: sort_keys.join(partition, entity.name, region)},
            "entity": entity.name,
            "region": region,
            **self.snapshot(),
        }
