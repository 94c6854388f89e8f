"""A SQLite file whose concurrent writers share one transaction, and so one sync to disk."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from stampline.core.errors import Conflict, LockLost, NewerFormat, Unavailable
from stampline.core.group_commit import GroupCommit

Result = TypeVar("Result")

_SCHEMA_VERSION = 1
_IN_MEMORY = ":memory:"
SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
-- On macOS a plain fsync leaves the data in the drive's cache.
PRAGMA fullfsync = ON;
-- In pages. A longer log has an index page copied once for many changes to it.
PRAGMA wal_autocheckpoint = 8000;
PRAGMA cache_size = 2000;
"""


class Database:
    """Statements run on the event loop, and a thread waits for the disk.

    Writes that arrive during a sync become the next group. Reads go on meanwhile, through a second
    connection that sees only what is on disk.
    """

    def __init__(self, path: Path | str, schema: str) -> None:
        self._writer = writer = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            (version,) = writer.execute("PRAGMA user_version").fetchone()
            if version > _SCHEMA_VERSION:
                raise NewerFormat(f"{path} was written by a later release")
            writer.executescript(SETTINGS)
            if version == 0:
                writer.executescript(
                    f"BEGIN; {schema}; PRAGMA user_version = {_SCHEMA_VERSION}; COMMIT"
                )
            self._reader = None if path == _IN_MEMORY else sqlite3.connect(path)
        except Exception:
            writer.close()
            raise
        self._connection = writer
        self._when_stored: set[Callable[[], None]] = set()
        self._syncer = ThreadPoolExecutor(1, "sqlite-sync")
        self._groups: GroupCommit[None, Callable[[], Any], Any] = GroupCommit(
            self._transact, limit=1000
        )

    def run(self, sql: str, *parameters: object) -> list[Any]:
        """Outside `write` it sees only what is on disk."""
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite: {error}") from error

    def change(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        """The cursor tells what changed, at a fraction of the cost of RETURNING."""
        try:
            return self._connection.execute(sql, parameters)
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite: {error}") from error

    def change_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite: {error}") from error

    def write(self, work: Callable[[], Result]) -> Awaitable[Result]:
        """Runs `work` and resolves once it is on disk.

        It may raise `Conflict` or `LockLost`, but only before its first change.
        """
        return self._groups.submit(None, work)

    def when_stored(self, wake: Callable[[], None]) -> None:
        """For `work`: calls `wake` once readers can see it, even if the writer has given up."""
        self._when_stored.add(wake)

    async def _transact(self, _: None, group: list[Callable[[], Any]]) -> Sequence[Any]:
        results: list[Any] = []
        self.change("BEGIN IMMEDIATE")
        try:
            for work in group:
                try:
                    results.append(work())
                except (Conflict, LockLost) as error:
                    results.append(error)
        except BaseException:
            self._writer.rollback()
            raise
        await self._sync()
        while self._when_stored:
            self._when_stored.pop()()
        return results

    async def _sync(self) -> None:
        if self._reader is None:
            self._commit()
            return
        self._connection = self._reader
        try:
            await asyncio.get_running_loop().run_in_executor(self._syncer, self._commit)
        finally:
            self._connection = self._writer

    def _commit(self) -> None:
        try:
            self._writer.commit()
        except sqlite3.Error as error:
            self._writer.rollback()
            raise Unavailable(f"SQLite: {error}") from error

    def close(self) -> None:
        self._syncer.shutdown()
        if self._reader:
            self._reader.close()
        self._writer.close()
