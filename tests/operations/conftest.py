"""The operator's routes, on the embedded backend and through the real SDKs alike."""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import pytest

from stampline.adapters.sqlite.broker import SqliteBroker
from stampline.core.backend import Backend
from stampline.core.dead_letters import REASON
from stampline.core.ports import Message
from stampline.core.topology import COMMANDS, QUEUES
from stampline.local.controls import EVENT_LOG
from stampline.local.embedded import MemoryNoticeboard
from stampline.local.faults import Fault, Faults
from stampline.operations.monitor import monitor
from tests.support.server import ITEMS
from tests.support.sqlite_store import SqliteStore
from tests.wire.azure import create_containers, services
from tests.wire.hosting import KEYS, TIMINGS, call, hosted_on
from tests.wire.service_bus.pauses import shorten_pauses
from tests.wire.service_bus_server import ServiceBusServer

KETTLE = {"name": "Kettle", "description": "Boils.", "price": 1}
QUICK = replace(TIMINGS, first_back_off=0.01, probe_deadline=2, sweep_grace=0.2)
OUTSIDER = replace(EVENT_LOG, name="outsider", max_deliveries=1)
OWN = replace(OUTSIDER, name="Own")


class Operator:
    def __init__(self, stamp, faults):
        self.stamp = stamp
        self.faults = faults
        self.backend = stamp.environment.backend

    async def __call__(self, method, path, body=None, expect=200):
        self.last = await call(self.stamp, method, path, body, key=KEYS.operator)
        assert self.last.status_code == expect, self.last.get_body()
        return json.loads(self.last.get_body())

    async def everything(self, path):
        found = []
        while path:
            found += await self("GET", path)
            path = self.last.headers.get("Link", "<>")[1:].partition(">")[0]
        return found

    async def write(self, method="POST", path=ITEMS, body=KETTLE, **headers):
        return await call(self.stamp, method, path, body, Prefer="wait=30", **headers)

    async def outcome(self, write, other_than=None):
        while True:
            status = await self("GET", write.headers["Operation-Location"])
            outcome = status["error"]["code"] if "error" in status else status["status"]
            if outcome not in ("Running", other_than):
                return outcome
            await asyncio.sleep(0.02)

    async def letters(self, count):
        while len(letters := await self.everything("/ops/deadletters?limit=1000")) < count:
            await asyncio.sleep(0.05)
        assert len(letters) == count
        return letters

    async def broken_write(self, *request):
        self.faults.replace([Fault.HANDLER_RAISES])
        write = await self.write(*request)
        (letter,) = await self.letters(1)
        self.faults.replace([])
        return write, f"/ops/deadletters/{letter['id']}"

    async def bury(self, bodies, reason="Undecodable"):
        messages = [Message(str(uuid.uuid4()), body, {REASON: reason}) for body in bodies]
        await self.backend.broker.send(COMMANDS.name, messages)

    async def probed(self):
        """Runs the timer's round, and gives the HTTP status and the stages that are unwell."""
        await monitor(self.backend)
        answer = await call(self.stamp, "GET", "/healthservice/health/stamp")
        report = json.loads(answer.get_body())
        assert all(set(check) == {"component", "status", "duration"} for check in report["checks"])
        stages = {each["component"]: each["status"] for each in report["checks"]}
        return answer.status_code, {
            name: status for name, status in stages.items() if status != "Healthy"
        }


@asynccontextmanager
async def _embedded(queues):
    with (
        closing(SqliteStore(":memory:")) as store,
        closing(SqliteBroker(":memory:", queues)) as broker,
    ):
        yield Backend("test", store, broker, MemoryNoticeboard(), QUICK, subscriptions=(OWN,))


@asynccontextmanager
async def _over_the_wire(queues, stand_ins):
    name = uuid.uuid4().hex
    with closing(ServiceBusServer(queues, detect_duplicates=[COMMANDS.name])) as bus:
        settings = stand_ins.settings | {
            "STAMPLINE_STAMP": name,
            "STAMPLINE_DATABASE": name,
            "STAMPLINE_HUB_REGION": stand_ins.settings["STAMPLINE_REGION"],
            "STAMPLINE_SUBSCRIPTIONS": OWN.name,
            "STAMPLINE_SERVICE_BUS": bus.connection_string,
        }
        await create_containers(settings)
        async with services(settings) as azure:
            yield azure.backend(QUICK)


@pytest.fixture(params=["embedded", pytest.param("azure", marks=pytest.mark.wire)])
def stand_ins_if_wanted(request):
    return request.getfixturevalue("stand_ins") if request.param == "azure" else None


@pytest.fixture
def operating(stand_ins_if_wanted, monkeypatch):
    """A context manager, because a task group must be entered and left in one task."""
    shorten_pauses(monkeypatch)

    @asynccontextmanager
    async def start():
        queues, faults = (*QUEUES, EVENT_LOG, OUTSIDER, OWN), Faults()
        opened = (
            _over_the_wire(queues, stand_ins_if_wanted)
            if stand_ins_if_wanted
            else _embedded(queues)
        )
        async with opened as backend, hosted_on(backend, faults, timers=False) as stamp:
            yield Operator(stamp, faults)

    return start
