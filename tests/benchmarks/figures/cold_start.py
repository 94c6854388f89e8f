"""The time to import and index the deployed app, beside the time to import its dependencies."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks.checks import require
from tests.benchmarks.report import Result
from tests.worker.published import publish, worker_python

INDEX = "import function_app; assert function_app.app.get_functions()"
FIRST_INVOCATION = f"{INDEX}; import stampline.adapters.azure_backend"

_TIMED = """
import sys, time
sys.path.insert(0, "")
before = set(sys.modules)
started = time.perf_counter()
exec(sys.argv[1])
seconds = time.perf_counter() - started
loaded = [name for name in sys.modules if name not in before]
import json
print(json.dumps([seconds, loaded]))
"""
_NOT_DEPENDENCIES = {"function_app", "stampline", "catalog", *sys.stdlib_module_names}


async def run(scale):
    python = worker_python()
    with TemporaryDirectory() as scratch:
        compiled, source = publish(Path(scratch, "compiled")), publish(Path(scratch, "source"))
        _fresh_process(python, compiled, "import compileall; compileall.compile_dir('.', quiet=1)")
        cases = {
            "Import all dependencies": (
                compiled,
                _dependencies(python, compiled, FIRST_INVOCATION),
            ),
            "Import those that indexing loads": (compiled, _dependencies(python, compiled, INDEX)),
            "Index": (compiled, INDEX),
            "Index, import adapters": (compiled, FIRST_INVOCATION),
            "Index, import adapters, no .pyc": (source, FIRST_INVOCATION),
        }
        # In turns, so that other load on the machine falls on every case alike.
        times = defaultdict(list)
        for _ in range(max(3, round(21 * scale))):
            for name, case in cases.items():
                times[name].append(_fresh_process(python, *case)[0])
    everything, indexing_needs, index, with_adapters, uncompiled = times.values()
    return Result(
        [{"A new process": name, "Median ms": 1e3 * median(each)} for name, each in times.items()],
        {
            "index_vs_dependencies": _ratio(index, everything),
            "index_and_adapters_vs_dependencies": _ratio(with_adapters, everything),
            "uncompiled_index_and_adapters_vs_dependencies": _ratio(uncompiled, everything),
            "index_vs_dependencies_it_loads": _ratio(index, indexing_needs),
        },
    )


def _dependencies(python, folder, code):
    """Code that imports exactly the third-party modules that `code` loads."""
    _, loaded = _fresh_process(python, folder, code)
    modules = [name for name in loaded if name.partition(".")[0] not in _NOT_DEPENDENCIES]
    require("azure.functions" in modules, "the app did not load azure.functions")
    # Backwards, a package comes before the modules that only its own import can make.
    return f"for name in {modules[::-1]}: __import__(name)"


def _fresh_process(python, folder, code):
    command = [python, "-I", "-B", "-c", _TIMED, code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    require(done.returncode == 0, done.stderr)
    return json.loads(done.stdout)


def _ratio(times, baselines):
    return median(each / baseline for each, baseline in zip(times, baselines, strict=True))
