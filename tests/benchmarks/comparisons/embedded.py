"""Commands accepted, applied and published on SQLite, by Stampline and by its peers in Python."""

import json
import subprocess
import sys
from statistics import median

from tests.benchmarks.checks import require
from tests.benchmarks.report import Result
from tests.support.server import ROOT, clean_environment

_ROUNDS = 3
# How many commands take each a few seconds, and the configurations from which it gets its best.
_CONTENDERS = {
    "stampline": (15_000, [{"producers": 64}]),
    "eventsourcing": (
        6000,
        [
            {"runner": f"{kind}Runner", "producers": producers}
            for kind in ("SingleThreaded", "NewSingleThreaded", "MultiThreaded", "NewMultiThreaded")
            for producers in (1, 64)
        ],
    ),
    "dbos": (
        600,
        [
            {"workers": workers, "producers": producers}
            for workers in (4, 32, None)
            for producers in (1, 64)
        ],
    ),
}


async def run(scale):
    counts = {name: round(count * scale) for name, (count, _) in _CONTENDERS.items()}
    best = {
        name: max(choices, key=lambda each: _run(name, counts[name] // 3, each)["rate"])
        if len(choices) > 1
        else choices[0]
        for name, (_, choices) in _CONTENDERS.items()
    }
    rounds = [
        {name: _run(name, counts[name], best[name])["rate"] for name in best}
        for _ in range(_ROUNDS)
    ]
    rates = {name: median(each[name] for each in rounds) for name in best}
    rows = [
        {
            "Library": name,
            "Its best configuration": ", ".join(f"{key}={value}" for key, value in chosen.items()),
            "Commands/s": rates[name],
            "Syncs each": _run(name, counts[name] // 4, chosen, "--count-syncs")["syncs"],
        }
        for name, chosen in best.items()
    ]
    ours = rates.pop("stampline")
    return Result(rows, {f"embedded_vs_{name}": ours / rate for name, rate in rates.items()})


def _run(name, count, configuration, *options):
    command = [sys.executable, "-m", f"{__package__}.contenders", name, str(count)]
    done = subprocess.run(
        [*command, json.dumps(configuration), *options],
        cwd=ROOT,
        env=clean_environment(),
        capture_output=True,
        text=True,
    )
    require(done.returncode == 0, f"{name}: {done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])
