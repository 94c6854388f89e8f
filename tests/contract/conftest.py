"""Every backend runs the same tests, on real time and through the ports alone."""

from contextlib import closing
from random import Random

import pytest

from stampline.adapters.embedded.memory import MemoryKeeper
from stampline.adapters.embedded.replica import Replica
from stampline.adapters.embedded.store import EmbeddedStore
from stampline.adapters.sqlite.broker import SqliteBroker
from tests.contract.topology import QUEUES
from tests.support.sqlite_store import SqliteStore
from tests.wire.azure import services
from tests.wire.service_bus.pauses import shorten_pauses

AZURE = pytest.param("azure", marks=pytest.mark.wire)


@pytest.fixture
def settings(request, kind):
    return request.getfixturevalue("azure_settings") if kind == "azure" else None


def pytest_generate_tests(metafunc):
    stores = ["memory", "replica"] if "broker" not in metafunc.fixturenames else []
    metafunc.parametrize("kind", ["sqlite", *stores, AZURE])


@pytest.fixture
async def store(kind, settings, tmp_path):
    if settings:
        async with services(settings) as azure:
            yield azure.store()
    elif kind == "memory":
        yield EmbeddedStore(MemoryKeeper())
    elif kind == "replica":
        yield Replica(MemoryKeeper(), 1, Random(0))
    else:
        with closing(SqliteStore(tmp_path / "store.db")) as store:
            yield store


@pytest.fixture
async def broker(settings, tmp_path, monkeypatch):
    if settings:
        shorten_pauses(monkeypatch)
        async with services(settings) as azure:
            yield azure.broker()
    else:
        with closing(SqliteBroker(tmp_path / "broker.db", QUEUES)) as broker:
            yield broker
