"""Checkpoints let a refold start shortly before a late record instead of at the beginning."""

from collections.abc import Sequence

from stampline.core import sort_keys
from stampline.core.operation import FORMAT, check_format
from stampline.core.ports import Document, Write
from stampline.core.saving import save

# Records between two recent checkpoints. A shorter journal has no checkpoint document.
SPACING = 32
CHECKPOINTS = "checkpoints"

_MAX_STATE_CHARACTERS = 128 * 1024


class Checkpoints:
    """Snapshots of one fold, oldest first, each covering every record up to its position.

    Each region keeps its own, so they never conflict. With several regions, a record can arrive
    and be checked between the reading of a journal and the saving of a snapshot that lacks it. So
    a snapshot is used only once a later fold has `confirmed` it, by coming to the same one.
    """

    def __init__(
        self, region: str, subject: Sequence[str], document: Document | None, *, contested: bool
    ) -> None:
        """`subject` is the partition, the entity's name and its id, which is empty for a tally."""
        if document:
            check_format(document["format"])
        self._region = region
        self._subject = subject
        self._document = document
        self._contested = contested
        self._saved: Sequence[Document] = document["snapshots"] if document else []
        self._snapshots = list(self._saved)

    @staticmethod
    def id_for(region: str, subject: Sequence[str]) -> str:
        return ":".join((CHECKPOINTS, region, *subject[1:]))

    @staticmethod
    def may_exist(count: int) -> bool:
        return count >= SPACING

    def rewind(self, position: int, version: int | None = None) -> Document | None:
        """The latest usable snapshot before `position`. The fold makes those after it anew.

        Snapshots of a state before `version` are dropped.
        """
        snapshots = self._snapshots
        if version and any(kept["version"] < version for kept in snapshots):
            snapshots.clear()
        while snapshots and not (
            snapshots[-1]["position"] < position and snapshots[-1]["confirmed"]
        ):
            snapshots.pop()
        return snapshots[-1] if snapshots else None

    @property
    def next_at(self) -> int:
        """The count of records at which another snapshot is due."""
        return SPACING + (int(self._snapshots[-1]["count"]) if self._snapshots else 0)

    def add(self, snapshot: Document) -> None:
        """Keeps recent snapshots close together and older ones ever further apart."""
        made_before = any(snapshot.items() <= saved.items() for saved in self._saved)
        snapshots = self._snapshots
        snapshots.append({**snapshot, "confirmed": made_before or not self._contested})
        for index in range(len(snapshots) - 2, 0, -1):
            newer, older = snapshots[index + 1]["count"], snapshots[index - 1]["count"]
            if newer - older <= snapshot["count"] - newer:
                del snapshots[index]
        while (
            len(snapshots) > 3
            and sum(len(kept["state"] or "") for kept in snapshots) > _MAX_STATE_CHARACTERS
        ):
            del snapshots[0]

    def writes(self, now: int) -> list[Write]:
        if self._snapshots == self._saved:
            return []
        document = {
            "id": self.id_for(self._region, self._subject),
            "partition": self._subject[0],
            "kind": CHECKPOINTS,
            "format": FORMAT,
            "rank": now,
            "sort": {CHECKPOINTS: sort_keys.join(*self._subject, self._region)},
            "snapshots": self._snapshots,
        }
        return [save(document, self._document)]
