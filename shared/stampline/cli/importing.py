"""`stampline import`: sending a file's entries through the API, and saying what became of each."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from stampline.cli.client import Answer, Client
from stampline.cli.entries import BadEntry, Entry
from stampline.cli.errors import CannotContinue
from stampline.web.exchange import JSON
from stampline.web.parameters import IDEMPOTENCY_KEY, PREFER
from stampline.web.strict_json import printable

CONCURRENT_REQUESTS = 96


class Outcome(StrEnum):
    IMPORTED = "imported"
    ALREADY_IMPORTED = "already imported"
    PENDING = "pending"
    BAD = "bad"


def run_import(entries: Sequence[Entry | BadEntry], client: Client, route: str, wait: int) -> bool:
    """Prints the bad entries and a summary. True if every entry was accepted."""
    # Entries' names are text, whatever brackets and colons they hold.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = Progress(
        *columns, console=console, transient=True, disable=not console.file.isatty()
    )
    bar = progress.add_task("Importing", total=len(entries))
    counts: Counter[Outcome] = Counter()

    def report(result: Outcome | BadEntry) -> None:
        if isinstance(result, BadEntry):
            console.print(f"{result.label}: {result.why}")
        counts[Outcome.BAD if isinstance(result, BadEntry) else result] += 1
        progress.advance(bar)

    try:
        with progress:
            asyncio.run(_Sender(client, route, wait, report).send_all(entries))
    except (CannotContinue, KeyboardInterrupt) as error:
        console.print(str(error) or "Interrupted.")
        if counts.total() == counts[Outcome.BAD]:
            return False
    print(_summary(counts, len(entries)))
    return counts.total() == len(entries) and not counts[Outcome.BAD]


def _summary(counts: Counter[Outcome], total: int) -> str:
    lines = [", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome)]
    if counts[Outcome.PENDING]:
        lines.append(
            "Pending entries are accepted and kept, but not yet known to be applied."
            " Run the import again to learn their outcome."
        )
    if left := total - counts.total():
        lines.append(f"Stopped with {left} of {total} left. Run the import again to finish it.")
    return "\n".join(lines)


class _Sender:
    def __init__(
        self, client: Client, route: str, wait: int, report: Callable[[Outcome | BadEntry], None]
    ) -> None:
        self._client = client
        self._route = "/" + route.lstrip("/")
        self._wait = wait
        self._report = report
        self._stalled = False

    async def send_all(self, entries: Sequence[Entry | BadEntry]) -> None:
        remaining = iter(entries)
        try:
            async with self._client, asyncio.TaskGroup() as group:
                for number in range(CONCURRENT_REQUESTS):
                    group.create_task(self._work(remaining, always_waits=number == 0))
        except* CannotContinue as failures:
            raise failures.exceptions[0] from None

    async def _work(self, remaining: Iterator[Entry | BadEntry], *, always_waits: bool) -> None:
        for entry in remaining:
            if isinstance(entry, BadEntry):
                self._report(entry)
                continue
            # While nothing is being applied, waiting for each entry in turn would take hours.
            # One worker goes on waiting, to notice when that ends.
            waits = always_waits or not self._stalled
            headers = {
                "Content-Type": JSON,
                IDEMPOTENCY_KEY.name: entry.idempotency_key,
                PREFER.name: f"wait={self._wait if waits else 0}",
            }
            answer = await self._client.request("POST", self._route, entry.body, headers)
            result = self._result(entry, answer)
            if waits and isinstance(result, Outcome):
                self._stalled = result is Outcome.PENDING
            self._report(result)

    def _result(self, entry: Entry, answer: Answer) -> Outcome | BadEntry:
        if "Operation-Location" not in answer.headers:
            if answer.status in (400, 413, 500):
                return BadEntry(entry.label, answer.problem)
            raise CannotContinue(
                f"{self._client.url} takes no writes at {printable(self._route, 200)}:"
                f" {answer.problem}. Check --url and --route."
            )
        if answer.status >= 400:
            # The key comes from the content, so only the spelling differs, as 19.9 from 19.90.
            if answer.fields.get("code") == "IdempotencyKeyReused":
                return Outcome.ALREADY_IMPORTED
            return BadEntry(entry.label, answer.problem)
        # A finished write also answers 202: a dead letter, or one whose item is since deleted.
        status = answer.fields.get("status") if answer.status == 202 else "Succeeded"
        if status == "Failed":
            return BadEntry(entry.label, answer.problem)
        if status != "Succeeded":
            return Outcome.PENDING
        replayed = answer.headers.get("Idempotent-Replayed") == "true"
        return Outcome.ALREADY_IMPORTED if replayed else Outcome.IMPORTED
