"""The app's own functions under the local host's listeners, on the Azure adapters."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import parse_qsl

from stampline.local.faults import Faults, FaultyBroker, FaultyStore
from stampline.local.listeners.timer import TimerListener
from stampline.local.server import listen, running, serving, url_of
from stampline.local.stamp import LOCAL_TIMINGS, LocalStamp
from stampline.triggers.wiring import Environment
from stampline.web.access import Keys
from tests.support.server import catalog_app
from tests.wire.azure import services

KEYS = Keys(write="write", operator="operator")
TIMINGS = replace(LOCAL_TIMINGS, grace=120, probe_deadline=20)


@asynccontextmanager
async def hosted(settings, timings=TIMINGS, faults=None, timers=True, **changes):
    async with (
        services(settings, **changes) as azure,
        hosted_on(azure.backend(timings), faults or Faults(), timers=timers) as stamp,
    ):
        yield stamp


@asynccontextmanager
async def hosted_on(backend, faults, *, timers, longest_poll=0.05, app=None):
    faulty = replace(
        backend,
        store=FaultyStore(backend.store, faults),
        broker=FaultyBroker(backend.broker, faults),
    )
    with listen(0) as listening:
        stamp = LocalStamp(
            app or catalog_app(),
            Environment(faulty, KEYS),
            url=url_of(listening),
            faults=faults,
            event_log=backend.broker,
            idle=lambda seconds: asyncio.sleep(min(seconds, longest_poll)),
        )
        if not timers:
            stamp.listeners = [
                each for each in stamp.listeners if not isinstance(each, TimerListener)
            ]
        await stamp.take_leases()
        async with running(stamp), serving(stamp, listening):
            yield stamp


async def call(stamp, method, path, body=None, key=KEYS.write, **headers):
    path, _, query = path.partition("?")
    parameters = dict(parse_qsl(query))
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    content = (
        b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
    )
    return await stamp.http.call(method, path, parameters, {"X-API-KEY": key, **headers}, content)


async def read(stamp, path, **options):
    """Repeats a GET through injected faults, as a client would."""
    while (answer := await call(stamp, "GET", path, **options)).status_code == 503:
        await asyncio.sleep(0.05)
    return json.loads(answer.get_body())
