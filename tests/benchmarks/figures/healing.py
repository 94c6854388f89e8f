"""What it costs three stamps to heal a recent conflict, on a short history and on a long one."""

from tests.benchmarks.report import Result
from tests.support.regions import heal_after_history


async def run(scale):
    # Both end as far past a checkpoint, on which the cost does depend.
    sizes = (100, 100 + 800 * round(125 * scale))
    costs = {size: await heal_after_history(size) for size in sizes}
    return Result(
        [
            {
                "History": f"{size:,} edits and as many votes",
                "Documents read": cost.records_read,
                "Store calls": cost.store_calls,
                "CPU ms": 1e3 * cost.seconds,
            }
            for size, cost in costs.items()
        ]
    )
