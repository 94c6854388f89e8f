"""The command line, start-up included: an import, and the repair of many dead letters."""

import asyncio
import json
import subprocess
import time
from statistics import median

from tests.benchmarks.checks import require
from tests.benchmarks.load import new_server
from tests.benchmarks.report import Result
from tests.benchmarks.traffic import varied_size
from tests.benchmarks.workloads import Creates
from tests.support.server import STAMPLINE, clean_environment


async def run(scale):
    seconds = {"`stampline --help`": median(_timed("--help")[0] for _ in range(9))}
    for count in (round(2000 * scale), round(20_000 * scale)):
        seconds[f"`import` of {count:,} items"] = await _import(count)
    seconds |= await _repair(round(10_000 * scale))
    return Result([{"Command": name, "Seconds": each} for name, each in seconds.items()])


async def _import(count):
    workload = Creates(count, varied_size)
    async with new_server() as client:
        file = client.server.data.with_name("items.jsonl")
        file.write_text("\n".join(json.dumps(item) for *_, item in workload.requests))
        seconds, output = _timed("import", file, *_at(client))
        require(output.startswith(f"{count} imported"), output)
        await workload.verify_listing(client)
    return seconds


async def _repair(count):
    workload = Creates(count)
    async with new_server() as client:
        await client.set_faults("handler-raises")
        await client.send(client.encode(workload.requests))
        while (await client.get("/ops/stats"))["deadLetters"] < count:
            await asyncio.sleep(0.5)
        await client.set_faults()
        listing, letters = _timed("dlq", "list", "--json", *_at(client))
        require(len(json.loads(letters)) == count, "the list of dead letters is not complete")
        started = time.perf_counter()
        resubmitting, _ = _timed("dlq", "resubmit", "--all", *_at(client))
        await client.until_published()
        repaired = time.perf_counter() - started
        await workload.verify(client)
    return {
        f"`dlq list` of {count:,}": listing,
        f"`dlq resubmit --all` of {count:,}": resubmitting,
        "The same, until all are published": repaired,
    }


def _at(client):
    return "--url", client.server.url, "--data", client.server.data


def _timed(*arguments):
    started = time.perf_counter()
    done = subprocess.run(
        [STAMPLINE, *arguments], env=clean_environment(), capture_output=True, text=True
    )
    require(done.returncode == 0, done.stderr[-1000:])
    return time.perf_counter() - started, done.stdout
