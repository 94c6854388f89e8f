"""Prints a Markdown table for each benchmark and, as the last line, a JSON object of ratios."""

import argparse
import asyncio
import json
import sys
import time
from importlib import import_module
from pathlib import Path

from stampline.local.process import collect_less_often
from tests.benchmarks.checks import Invalid
from tests.benchmarks.report import machine, table

# Each is a module of its group's package, with `async def run(scale) -> Result`.
GROUPS = {
    "comparisons": ["wire", "embedded", "http_mix", "reads"],
    "figures": [
        *("writes", "latency", "backlog", "costs", "healing"),
        *("startup", "cold_start", "command_line"),
    ],
}
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names}
SECONDS_EACH = 600


def main():
    known = ", ".join([*GROUPS, *GROUP_OF])
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=["comparisons"], help=f"any of {known}")
    parser.add_argument("--quick", action="store_true", help="use a tenth of each size")
    parser.add_argument("--plot", type=Path, help="draw the ratios and their targets to this file")
    arguments = parser.parse_args()
    names = [name for given in arguments.names for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in GROUP_OF]:
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from {known}")

    collect_less_often()
    print(machine(), flush=True)
    ratios = {}
    for name in names:
        print(f"\n## {name}\n", flush=True)
        started = time.perf_counter()
        result = _result_of(name, 0.1 if arguments.quick else 1)
        print(f"{name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
        print(table(result.rows), flush=True)
        ratios |= {key: round(ratio, 3) for key, ratio in result.ratios.items()}
    if arguments.plot:
        import_module("tests.benchmarks.plot").draw(ratios, arguments.plot)
    print(f"\n{json.dumps(ratios)}")


def _result_of(name, scale):
    benchmark = import_module(f"tests.benchmarks.{GROUP_OF[name]}.{name}")
    try:
        return asyncio.run(asyncio.wait_for(benchmark.run(scale), SECONDS_EACH))
    except Invalid as why:
        sys.exit(f"{name} failed: {why}")
    except TimeoutError:
        sys.exit(f"{name} failed: it did not finish in {SECONDS_EACH} seconds")


if __name__ == "__main__":
    main()
