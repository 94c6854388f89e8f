"""What a benchmark reports, and its form in docs/performance.md."""

import platform
import re
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

import psutil

MIB = 2**20


@dataclass
class Result:
    # Each maps headings to figures, the first of which names the case.
    rows: list[dict[str, object]]
    ratios: dict[str, float] = field(default_factory=dict)


def table(rows):
    """Markdown, padded so that it also reads well in a terminal."""
    headings = [*{heading: None for row in rows for heading in row}]
    lines = [headings, *([_cell(row.get(heading, "")) for heading in headings] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    return "\n".join(
        f"| {case.ljust(widths[0])} | {' | '.join(map(str.rjust, figures, widths[1:]))} |"
        for case, *figures in lines
    )


def _cell(figure):
    if isinstance(figure, float):
        return f"{figure:,.{0 if figure >= 100 else 1 if figure >= 10 else 2}f}"
    return f"{figure:,}" if isinstance(figure, int) else figure


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return (
        f"{model[1] if model else platform.machine()}, {psutil.cpu_count()} logical cores,"
        f" {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()},"
        f" Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}."
    )
