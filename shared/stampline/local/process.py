"""Settings for a process that is Stampline's alone. In Azure, these are the worker's to choose."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def run(main: Coroutine[Any, Any, Result]) -> Result:
    # SQLite's threads need the GIL a few times for each commit, and would wait 5 ms each time.
    sys.setswitchinterval(0.0003)
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def collect_less_often() -> None:
    """Call it once all is loaded. By default, each batch in flight is searched for cycles."""
    gc.freeze()
    gc.set_threshold(50_000)
