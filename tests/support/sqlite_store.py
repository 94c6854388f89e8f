"""The store of a single region on SQLite, which closes its own file."""

from stampline.adapters.embedded.store import EmbeddedStore
from stampline.adapters.sqlite.keeper import SqliteKeeper
from stampline.core.clock import system_clock


class SqliteStore(EmbeddedStore):
    def __init__(self, path, clock=system_clock):
        super().__init__(SqliteKeeper(path), clock)

    def close(self):
        self.keeper.close()
