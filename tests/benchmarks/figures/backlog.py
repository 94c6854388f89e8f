"""Memory while commands pile up behind a stopped consumer, and how fast they drain."""

from tests.benchmarks.checks import require
from tests.benchmarks.load import new_server
from tests.benchmarks.meter import Meter
from tests.benchmarks.report import MIB, Result
from tests.benchmarks.workloads import Creates


async def run(scale):
    return Result([await measure(round(count * scale)) for count in (10_000, 100_000)])


async def measure(count):
    workload = Creates(count)
    async with new_server() as client:
        await client.set_faults("consumer-stopped")
        with Meter(client.process) as filling:
            sent = await client.send(client.encode(workload.requests))
        require(not client.topic.events(), "commands were applied while the consumer was stopped")
        with Meter(client.process) as draining:
            await client.set_faults()
            await client.until_published()
        await workload.verify(client)
    return {
        "Backlog": f"{count:,} creates of 1 KB",
        "Queued/s": sent.rate,
        "Peak MiB, queueing": filling.peak / MIB,
        "Drained/s": count / draining.seconds,
        "Seconds to drain": draining.seconds,
        "Peak MiB, draining": draining.peak / MIB,
    }
