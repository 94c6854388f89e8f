"""The time from a request to its 202 and to its event, when idle and at 80% of the full rate."""

import asyncio
import time
from random import Random
from statistics import quantiles

import orjson

from tests.benchmarks.connection import connections
from tests.benchmarks.load import new_server
from tests.benchmarks.report import Result
from tests.benchmarks.traffic import varied_size
from tests.benchmarks.workloads import Creates

_IDLE_RATE = 30
_SECONDS = 20
_CONNECTIONS = 256


async def run(scale):
    async with new_server() as client:
        encoded = client.encode(Creates(round(40_000 * scale), varied_size).requests)
        started = time.perf_counter()
        await client.send(encoded)
        await client.until_published()
        full_rate = len(encoded) / (time.perf_counter() - started)
    cases = {"Idle": _IDLE_RATE, "80%": 0.8 * full_rate}
    return Result([await measure(name, rate, _SECONDS * scale) for name, rate in cases.items()])


async def measure(name, rate, seconds):
    """Requests fall due at random, whatever became of earlier ones, and are timed from then."""
    workload, random = Creates(round(rate * seconds), varied_size), Random(1)
    due_at, to_accept = {}, []

    async def ask(encoded, due):
        connection = await free.get()
        answer = await connection.ask(encoded)
        to_accept.append(time.perf_counter() - due)
        free.put_nowait(connection)
        due_at[orjson.loads(answer)["id"]] = due

    async with new_server() as client, connections(client.server.port, _CONNECTIONS) as opened:
        free, requests = asyncio.LifoQueue(), client.encode(workload.requests)
        for connection in opened:
            free.put_nowait(connection)
        async with asyncio.TaskGroup() as tasks:
            seen = client.topic.seen_at
            tasks.create_task(client.topic.watch(0.001, lambda: len(seen) == len(requests)))
            due = time.perf_counter()
            for encoded in requests:
                due += random.expovariate(rate)
                if (early := due - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                tasks.create_task(ask(encoded, due))
        client.accepted += due_at
        await workload.verify(client)
    row = {"Load": f"{name}, {rate:,.0f} a second"}
    to_event = [seen[operation] - due for operation, due in due_at.items()]
    for stage, times in {"202": to_accept, "event": to_event}.items():
        percentiles = quantiles(times, n=100, method="inclusive")
        row |= {f"To {stage}, p{at} ms": 1e3 * percentiles[at - 1] for at in (50, 99)}
    return row
