from contextlib import AsyncExitStack, closing

import pytest

from stampline.adapters.service_bus.broker import ServiceBusBroker
from stampline.adapters.service_bus.links import Timeouts
from stampline.core.topology import QUEUES
from tests.wire.service_bus.helpers import (
    DEDUPLICATING,
    FRAGILE,
    client_of,
)
from tests.wire.service_bus.pauses import shorten_pauses
from tests.wire.service_bus_server import ServiceBusServer


@pytest.fixture(autouse=True)
def _quick_links(monkeypatch):
    shorten_pauses(monkeypatch)


@pytest.fixture
def server():
    queues = (*QUEUES, DEDUPLICATING, FRAGILE)
    with closing(ServiceBusServer(queues, detect_duplicates=[DEDUPLICATING.name])) as server:
        yield server


@pytest.fixture
async def connect(server):
    async with AsyncExitStack() as stack:

        def connect(*, client=None, admin=None, **timeouts):
            broker = ServiceBusBroker(
                client or client_of(server),
                admin=admin,
                senders=2,
                timeouts=Timeouts(**timeouts),
            )
            stack.push_async_callback(broker.close)
            return broker

        yield connect


@pytest.fixture
def broker(connect):
    return connect()
