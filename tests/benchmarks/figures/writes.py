"""Commands a second through HTTP, from the first request to the last event."""

from tests.benchmarks.load import new_server
from tests.benchmarks.meter import Meter
from tests.benchmarks.report import MIB, Result
from tests.benchmarks.traffic import varied_size
from tests.benchmarks.workloads import Creates, Ratings, Updates


async def run(scale):
    count = round(20_000 * scale)
    workloads = {
        "creates of 20 bytes": Creates(count, lambda random: 20),
        "creates of varied size": Creates(count, varied_size),
        "creates of 30 KB": Creates(count // 5, lambda random: 30_000),
        "updates of one item": Updates(count, items=1),
        "updates of 1,000 items": Updates(count, items=1000),
        "ratings of one item": Ratings(count, items=1),
        "ratings of 1,000 items": Ratings(count, items=1000),
    }
    return Result([await measure(name, workload) for name, workload in workloads.items()])


async def measure(name, workload):
    async with new_server() as client:
        await client.prepare(workload.before)
        encoded = client.encode(workload.requests)
        with Meter(client.process) as used:
            sent = await client.send(encoded)
            await client.until_published()
        await workload.verify(client)
    return {
        "Commands": f"{sent.count:,} {name}",
        "Accepted/s": sent.rate,
        "Published/s": sent.count / used.seconds,
        "CPU µs each": 1e6 * used.cpu / sent.count,
        "Peak MiB": used.peak / MIB,
    }
