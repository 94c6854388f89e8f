"""What is left when a run has come to rest, arranged for the checks."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from stampline.core.backend import Backend
from stampline.core.entity import Ref
from stampline.core.model import Command
from stampline.core.ports import Document
from stampline.core.topology import DATA
from stampline.local.drill.ledger import Commit, Content, Ledger
from stampline.local.drill.network import Region
from stampline.local.drill.workload import Decided, Workload
from stampline.local.embedded import MemoryNoticeboard

LOST_REGION = "unreplicated-in-lost-region"


class Evidence:
    def __init__(self, ledger: Ledger, regions: Sequence[Region], workload: Workload) -> None:
        self.ledger = ledger
        self.workload = workload
        self.regions = [each for each in regions if each.name != ledger.lost_region]
        self.stamps = [each for each in regions if each.name != ledger.lost_stamp]
        self.excused: Counter[str] = Counter()
        self.repeated_events = 0
        # The hub's. Another check makes sure that every region has the same.
        self.documents = {
            (each["partition"], each["id"]): each
            for each in regions[0].keeper.everything(DATA.name)
        }
        # By operation: the record that survived, and every record as it was first committed.
        self.records = {id: each for (_, id), each in self.documents.items() if _is_record(each)}
        self.copies: defaultdict[str, list[Document]] = defaultdict(list)
        for commit in ledger.commits:
            for record in new_records(commit):
                self.copies[record["id"]].append(record)
        # What an operation did to these went with the lost region, apart from any document of its
        # batch that had replicated. No library can tell what is missing.
        self.bereft = {
            ledger.operations[id].ref for id in self.copies if self.went_with_its_region(id)
        }

    def went_with_its_region(self, operation: str, fingerprint: str | None = None) -> bool:
        """The stated limit: only the lost region applied it, and its record had not replicated.

        With a fingerprint this is asked of that content alone, whose id other content may have.
        """

        def is_it(record: Document) -> bool:
            return is_applied(record) and fingerprint in (None, record["fingerprint"])

        regions = {copy["region"] for copy in self.copies[operation] if is_it(copy)}
        record = self.records.get(operation)
        return regions == {self.ledger.lost_region} and not (record and is_it(record))

    def command_of(self, record: Document) -> Command:
        command = self.content_of(record).command
        assert command is not None, "clients go on until they are accepted"
        return command

    def decided(self, record: Document) -> Decided:
        return Decided(self.ref_of(record), self.command_of(record), record)

    def content_of(self, record: Document) -> Content:
        return self.ledger.operations[record["id"]].by_fingerprint[record["fingerprint"]]

    def ref_of(self, record: Document) -> Ref:
        return self.ledger.operations[record["id"]].ref

    def went_with_its_stamp(self, content: Content) -> bool:
        """The stated limit: it took the event hub or a fault kept it from a second broker, and its
        only one was lost.

        A missing copy alone is no excuse, or a library that never mirrored would pass.
        """
        lost = {self.ledger.lost_stamp}
        return content.held_by == lost and (
            content.took_event_hub or bool(content.kept_from - lost)
        )


def new_records(commit: Commit) -> list[Document]:
    """Those of operations, in the order in which they were decided."""
    return [each for verb, each, _ in commit.writes if verb != "replace" and _is_record(each)]


def is_applied(record: Document) -> bool:
    return record["outcome"] in ("applied", "erased")


def faultless(region: Region) -> Backend:
    """A stamp that reads everything from this region."""
    return Backend(region.name, region.store, region.broker, MemoryNoticeboard())


def _is_record(document: Document) -> bool:
    return document.get("kind") == "record" and document["outcome"] != "correction"
