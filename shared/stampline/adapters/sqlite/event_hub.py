"""The event hub on SQLite: a partitioned log, with the checkpoints that the host would keep."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from stampline.adapters.embedded.wakeup import Wakeup
from stampline.adapters.partitioning import partition_for
from stampline.adapters.sqlite.database import Database

PARTITIONS = ("0", "1", "2", "3")

_SCHEMA = f"""
CREATE TABLE events (
    partition TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (partition, sequence)
);
CREATE TABLE partitions (
    id TEXT PRIMARY KEY,
    last INTEGER NOT NULL DEFAULT -1,
    checkpoint INTEGER NOT NULL DEFAULT -1
);
INSERT INTO partitions (id) VALUES {", ".join(f"('{id}')" for id in PARTITIONS)}
"""


class SqliteEventHub:
    def __init__(self, path: Path | str) -> None:
        self._database = Database(path, _SCHEMA)
        self.arrivals = {id: Wakeup() for id in PARTITIONS}

    def close(self) -> None:
        self._database.close()

    async def send(self, key: str, bodies: Sequence[bytes]) -> None:
        partition, run = partition_for(key, PARTITIONS), self._database.run

        def append() -> None:
            for body in bodies:
                ((sequence,),) = run(
                    "UPDATE partitions SET last = last + 1 WHERE id = ? RETURNING last", partition
                )
                run("INSERT INTO events VALUES (?, ?, ?)", partition, sequence, body)
            self._database.when_stored(self.arrivals[partition].fire)

        await self._database.write(append)

    async def partitions(self) -> Mapping[str, range]:
        rows = self._database.run(
            "SELECT id, (SELECT min(sequence) FROM events WHERE partition = id), last + 1"
            " FROM partitions ORDER BY id"
        )
        return {id: range(end if first is None else first, end) for id, first, end in rows}

    def after_checkpoint(self, partition: str, limit: int) -> dict[int, bytes]:
        """The next bodies to process, by sequence number."""
        return dict(
            self._database.run(
                "SELECT sequence, body FROM events WHERE partition = ?1"
                " AND sequence > (SELECT checkpoint FROM partitions WHERE id = ?1)"
                " ORDER BY sequence LIMIT ?2",
                partition,
                limit,
            )
        )

    async def checkpoint(self, partition: str, sequence: int, *, trim: bool = False) -> None:
        """An earlier sequence number replays what follows it. `trim` drops the events up to it."""
        run = self._database.run

        def move() -> None:
            run("UPDATE partitions SET checkpoint = ? WHERE id = ?", sequence, partition)
            if trim:
                run("DELETE FROM events WHERE partition = ? AND sequence <= ?", partition, sequence)

        await self._database.write(move)
