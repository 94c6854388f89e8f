"""A SQLite file whose concurrent writers share one transaction, and so one sync to disk."""

import asyncio
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from stampline.core.errors import Conflict, NewerFormat, Unavailable
from stampline.core.group_commit import GroupCommit

Result = TypeVar("Result")
_Statement = tuple[str, Sequence[object]]

_SCHEMA_VERSION = 1
_IN_MEMORY = ":memory:"
_ROWS_AT_ONCE = 256
# A prepared statement keeps a copy of the rows that it last had.
_BYTES_AT_ONCE = 2**20
SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
-- On macOS a plain fsync leaves the data in the drive's cache.
PRAGMA fullfsync = ON;
-- In pages. A longer log has an index page copied once for many changes to it.
PRAGMA wal_autocheckpoint = 8000;
-- Enough for the inner pages of a million documents.
PRAGMA cache_size = 4000;
"""


class Database:
    """Statements run on the event loop. A thread makes deferred changes and waits for the disk.

    Writes that arrive during a sync become the next group. Reads go on meanwhile, through a second
    connection that sees only what is on disk. So a commit can fall between any two statements.
    """

    def __init__(
        self, path: Path | str, schema: str, after_each: Callable[[], None] = lambda: None
    ) -> None:
        """`after_each` is called when a transaction has ended, whether stored or not."""
        self._after_each = after_each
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
        self._deferred: defaultdict[str, list[Sequence[object]]] = defaultdict(list)
        self.deferred_subjects: set[object] = set()
        self._when_stored: set[Callable[[], object]] = set()
        self._syncer = ThreadPoolExecutor(1, "sqlite-sync")
        self._groups: GroupCommit[None, Callable[[], Any], Any] = GroupCommit(
            self._transact, limit=1000
        )

    def run(self, sql: str, *parameters: object) -> list[Any]:
        """Outside `write` it sees only what is on disk."""
        if self._deferred:
            self._execute(self._take_deferred())
        return self.run_apart(sql, *parameters)

    def run_apart(self, sql: str, *parameters: object) -> list[Any]:
        """For a statement that touches no deferred row."""
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite: {error}") from error

    def defer(self, sql: str, row: Sequence[object], subject: object = None) -> None:
        """For `work`: a change that the thread makes, for all rows at once, while Python goes on.

        `{rows}` in the statement stands for a query of them, whose first column is never NULL.
        Only the last may be large.
        """
        self._deferred[sql].append(row)
        self.deferred_subjects.add(subject)

    def write(self, work: Callable[[], Result]) -> Awaitable[Result]:
        """Runs `work` and resolves once it is on disk.

        It may raise `Conflict`, but only before its first change.
        """
        return self._groups.submit(None, work)

    def when_stored(self, callback: Callable[[], object]) -> None:
        """For `work`: calls it once readers can see the work, even if the writer has given up."""
        self._when_stored.add(callback)

    async def _transact(self, _: None, group: list[Callable[[], Any]]) -> Sequence[Any]:
        results: list[Any] = []
        self.run("BEGIN IMMEDIATE")
        try:
            for work in group:
                try:
                    results.append(work())
                except Conflict as error:
                    results.append(error)
            await self._sync(self._take_deferred())
            for callback in self._when_stored:
                callback()
        except BaseException:
            self._take_deferred()
            self._writer.rollback()
            raise
        finally:
            self._when_stored.clear()
            self._after_each()
        return results

    def _take_deferred(self) -> list[_Statement]:
        statements = []
        for sql, rows in self._deferred.items():
            largest = max([sys.getsizeof(row[-1]) for row in rows])
            size = min(_ROWS_AT_ONCE, 1 + _BYTES_AT_ONCE // largest)
            statements += [_for_all(sql, rows[at : at + size]) for at in range(0, len(rows), size)]
        self._deferred.clear()
        self.deferred_subjects.clear()
        return statements

    async def _sync(self, statements: list[_Statement]) -> None:
        statements.append(("COMMIT", ()))
        if self._reader is None:
            self._execute(statements)
            return
        self._connection = self._reader
        job = self._syncer.submit(self._execute, statements)
        try:
            await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            # The loop is closing. The connection is not ours again until the thread is done.
            wait([job])
            raise
        finally:
            self._connection = self._writer

    def _execute(self, statements: list[_Statement]) -> None:
        try:
            for statement in statements:
                self._writer.execute(*statement)
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite: {error}") from error

    def close(self) -> None:
        self._syncer.shutdown()
        if self._reader:
            self._reader.close()
        self._writer.close()


def _for_all(sql: str, rows: list[Sequence[object]]) -> _Statement:
    """Padded to a power of two, so that a few prepared statements serve every number of rows."""
    width, padded = len(rows[0]), 1 << (len(rows) - 1).bit_length()
    parameters = [*chain.from_iterable(rows), *[None] * (width * (padded - len(rows)))]
    return _with_rows(sql, width, padded), parameters


@cache
def _with_rows(sql: str, width: int, count: int) -> str:
    values = ",".join([f"({','.join('?' * width)})"] * count)
    return sql.format(rows=f"SELECT * FROM (VALUES {values}) WHERE column1 NOT NULL")
