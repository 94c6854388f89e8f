"""An embedded store's documents in a SQLite file."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic

import orjson

from stampline.adapters.embedded.keeper import Table, Value, etag
from stampline.adapters.sqlite.database import Database
from stampline.adapters.sqlite.recent import Recent, Row
from stampline.core.ports import Document, KeyRange

# Every write gives its document a new `lsn`, which is both its ETag and its place in the feed.
_SCHEMA = """
CREATE TABLE documents (
    lsn INTEGER PRIMARY KEY AUTOINCREMENT,
    container TEXT NOT NULL,
    partition TEXT NOT NULL,
    id TEXT NOT NULL,
    expires_at INTEGER,
    body BLOB NOT NULL
);
CREATE UNIQUE INDEX documents_by_id ON documents (container, partition, id);
CREATE INDEX documents_by_expiry ON documents (expires_at) WHERE expires_at IS NOT NULL;
CREATE TABLE sort_keys (
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    lsn INTEGER NOT NULL,
    PRIMARY KEY (key, value, lsn)
) WITHOUT ROWID
"""
# Sort keys follow their document. These belong to the connection, and are not part of the file.
_INDEXING = (
    # Without this, a row that is replaced sets off no trigger.
    "PRAGMA recursive_triggers = ON",
    """CREATE TEMP TRIGGER index_document AFTER INSERT ON documents BEGIN
        INSERT INTO sort_keys
        SELECT key, value, new.lsn FROM json_each(CAST(new.body AS TEXT), '$.sort');
    END""",
    """CREATE TEMP TRIGGER unindex_document AFTER DELETE ON documents BEGIN
        DELETE FROM sort_keys WHERE (key, value, lsn) IN (
            SELECT key, value, old.lsn FROM json_each(CAST(old.body AS TEXT), '$.sort')
        );
    END""",
)
_LIVE = "(expires_at IS NULL OR expires_at > ?)"
_BY_ID = "container = ? AND partition = ? AND id = ?"
_PUT = "REPLACE INTO documents (container, partition, id, expires_at, body) {rows}"


class SqliteKeeper:
    def __init__(self, path: Path | str, region: str = "local") -> None:
        self.region = region
        self._recent = Recent()
        self._database = Database(path, _SCHEMA, self._recent.settle)
        for statement in _INDEXING:
            self._database.run(statement)

    def close(self) -> None:
        self._database.close()

    def transact(self, work: Callable[[], None]) -> Awaitable[None]:
        return self._database.write(work)

    def get(
        self, container: str, partition: str, ids: Sequence[str], now: int
    ) -> dict[str, Document]:
        found, unknown = {}, []
        for id in ids:
            if known := self._recent.documents.get((container, partition, id)):
                found[id] = known
            else:
                unknown.append(id)
        if not unknown:
            return found
        database = self._database
        run = database.run if partition in database.deferred_subjects else database.run_apart
        for lsn, body in run(
            f"SELECT lsn, body FROM documents WHERE container = ? AND partition = ? AND {_LIVE}"
            f" AND id IN ({','.join('?' * len(unknown))})",
            container,
            partition,
            now,
            *unknown,
        ):
            _, document, _ = row = self._row(container, partition, lsn, body)
            self._recent.keep(*row)
            found[document["id"]] = document
        return found

    def scan(self, container: str, within: KeyRange, limit: int, now: int) -> list[Document]:
        question = container, within, limit
        if (known := self._recent.scan(question)) is not None:
            return known
        found = self._database.run(
            "SELECT partition, documents.lsn, body FROM sort_keys CROSS JOIN documents USING (lsn)"
            f" WHERE key = ? AND value > ? AND value < ? AND container = ? AND {_LIVE}"
            " AND partition = coalesce(?, partition)"
            f" ORDER BY value {'DESC' if within.descending else 'ASC'} LIMIT ?",
            within.key,
            within.above,
            within.below,
            container,
            now,
            within.partition,
            limit,
        )
        rows = [self._row(container, *each) for each in found]
        self._recent.keep_scan(question, rows)
        return [document for _, document, _ in rows]

    def since(self, container: str, place: int, limit: int, now: int) -> tuple[list[Document], int]:
        # The plus keeps SQLite from choosing the index by id, which it would then have to sort.
        rows = self._database.run(
            f"SELECT lsn, body FROM documents WHERE lsn > ? AND +container = ? AND {_LIVE}"
            " ORDER BY lsn LIMIT ?",
            place,
            container,
            now,
            limit,
        )
        return [self._document(*row) for row in rows], rows[-1][0] if rows else place

    def head(self, container: str) -> int:
        return int(self._database.run("SELECT coalesce(max(lsn), 0) FROM documents")[0][0])

    def expiry(self, container: str, partition: str, id: str) -> int | None:
        query = f"SELECT expires_at FROM documents WHERE {_BY_ID}"
        expires_at: int | None = self._database.run(query, container, partition, id)[0][0]
        return expires_at

    def put(
        self, container: str, partition: str, document: Document, expires_at: int | None
    ) -> None:
        row = (container, partition, document["id"], expires_at, orjson.dumps(document))
        self._recent.change((container, partition, document["id"]), document.get("sort", ()))
        self._database.defer(_PUT, row, subject=partition)

    def remove(self, container: str, partition: str, id: str) -> None:
        self._recent.change((container, partition, id))
        self._database.run(f"DELETE FROM documents WHERE {_BY_ID}", container, partition, id)

    def expired(self, now: int) -> list[tuple[str, str, str]]:
        return self._database.run(
            "SELECT container, partition, id FROM documents WHERE expires_at <= ? LIMIT 5000", now
        )

    def table(self, name: str, decode: Callable[[Any], Value]) -> Table[Any, Value]:
        return _JsonTable(self._database, f"replication_{name}", decode)

    def _row(self, container: str, partition: str, lsn: int, body: bytes) -> Row:
        document = self._document(lsn, body)
        return (container, partition, document["id"]), document, len(body)

    def _document(self, lsn: int, body: bytes) -> Document:
        document: dict[str, Any] = orjson.loads(body)
        document["_etag"] = etag(self.region, lsn)
        return document


class _JsonTable(Generic[Value]):
    """Made on first use, so the file of a lone stamp has none."""

    def __init__(self, database: Database, name: str, decode: Callable[[Any], Value]) -> None:
        self._run = database.run_apart
        self._name = name
        self._decode = decode
        self._run(f"CREATE TABLE IF NOT EXISTS {name} (key BLOB PRIMARY KEY, value BLOB NOT NULL)")

    def get(self, key: object) -> Value | None:
        rows = self._run(f"SELECT value FROM {self._name} WHERE key = ?", orjson.dumps(key))
        return self._decode(orjson.loads(rows[0][0])) if rows else None

    def __setitem__(self, key: object, value: Value) -> None:
        encoded = orjson.dumps(value, default=list)
        self._run(f"REPLACE INTO {self._name} VALUES (?, ?)", orjson.dumps(key), encoded)

    def pop(self, key: object, default: None) -> Value | None:
        value = self.get(key)
        if value is not None:
            self._run(f"DELETE FROM {self._name} WHERE key = ?", orjson.dumps(key))
        return value

    def items(self) -> Iterable[tuple[Any, Value]]:
        for key, value in self._run(f"SELECT key, value FROM {self._name}"):
            yield orjson.loads(key), self._decode(orjson.loads(value))
