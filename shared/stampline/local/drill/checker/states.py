"""Every region holds the same, and a reader finds there what the model expects."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from stampline.core.entity import Entity, Ref
from stampline.core.listing import Listing
from stampline.core.model import Stored
from stampline.core.ports import Document
from stampline.core.reads import Reads
from stampline.core.topology import DATA
from stampline.local.drill.checker.evidence import LOST_REGION, Evidence, faultless
from stampline.local.drill.checker.model import Expected
from stampline.local.drill.ledger import Violation

_PAGE = 40


def check_regions_agree(evidence: Evidence) -> Iterator[Violation]:
    hub = evidence.documents
    for region in evidence.regions[1:]:
        other = {
            (each["partition"], each["id"]): each for each in region.keeper.everything(DATA.name)
        }
        if keys := [
            key for key in hub.keys() | other.keys() if _differ(hub.get(key), other.get(key))
        ]:
            yield Violation(
                "regions converge", f"{region.name} differs from the hub in {sorted(keys)}"
            )


def _differ(one: Document | None, other: Document | None) -> bool:
    return one is None or other is None or {**one, "_etag": other["_etag"]} != other


async def check_reads(evidence: Evidence, expected: Expected) -> AsyncIterator[Violation]:
    async for violation, refs in _wrong_reads(evidence, expected):
        if refs and all({ref, ref.parent} & evidence.bereft for ref in refs):
            evidence.excused[LOST_REGION] += 1
        else:
            yield violation


async def _wrong_reads(
    evidence: Evidence, expected: Expected
) -> AsyncIterator[tuple[Violation, list[Ref]]]:
    """With the entities at fault. One region stands for all, since they hold the same."""
    reads = Reads(faultless(evidence.regions[-1]))
    families: defaultdict[tuple[Entity[Any], Ref | None], list[Stored[Any]]] = defaultdict(list)
    for ref, stored in expected.entities.items():
        tagged = await reads.get(ref)
        if (found := tagged.stored if tagged else None) != stored:
            detail = f"a read gives {_show(found)}, not {_show(stored)}"
            yield Violation("state holds every applied operation", detail, ref), [ref]
        families[ref.entity, ref.parent] += [stored] if stored else []

    for (entity, parent), members in families.items():
        parent_id = parent.id if parent else None
        for listing in entity.listings.values():
            for where, ordered in _expected_pages(evidence, listing, members):
                listed = [each.id for each in await _every_page(reads, listing, parent_id, where)]
                if listed != ordered:
                    odd = [Ref(entity, id, parent_id) for id in sorted({*listed} ^ {*ordered})]
                    detail = f"{listing.key} is wrong in {[ref.id for ref in odd] or 'its order'}"
                    yield Violation("a listing is right", detail, parent), odd
        for tally in entity.tallies.values():
            sums: Counter[str] = Counter()
            for member in members:
                sums.update(tally.count(member.state))
            if (summed := await reads.sums(tally, parent_id or "")) != sums:
                detail = f"{entity.name} {tally.name} are {dict(summed)}, not {dict(sums)}"
                bereft = [
                    ref
                    for ref in evidence.bereft
                    if ref == parent or (ref.entity, ref.parent) == (entity, parent)
                ]
                yield Violation("a tally adds up", detail, parent), bereft


def check_rules_at_rest(evidence: Evidence, expected: Expected) -> Iterator[Violation]:
    states: dict[Entity[Any], dict[Any, Any]] = {each: {} for each in evidence.workload.entities}
    for ref, stored in expected.entities.items():
        if stored:
            states[ref.entity][(ref.parent_id, ref.id) if ref.parent else ref.id] = stored.state
    for broken in evidence.workload.broken_at_rest(states):
        # An event that went with its region may have been reacted to first.
        if any(ref.entity.subscribers for ref in evidence.bereft):
            evidence.excused[LOST_REGION] += 1
        else:
            yield Violation("a rule holds at rest", broken)


def _expected_pages(
    evidence: Evidence, listing: Listing[Any], members: list[Stored[Any]]
) -> Iterator[tuple[dict[str, object], list[str]]]:
    """Each filter that some member matches, with the ids that it should list."""

    def place(member: Stored[Any]) -> tuple[Any, str]:
        return evidence.workload.order_of(listing.value_of(member, listing.order_by)), member.id

    groups: dict[tuple[object, ...], list[str]] = {} if listing.where else {(): []}
    for member in sorted(members, key=place, reverse=listing.descending):
        values = tuple(listing.value_of(member, field) for field in listing.where)
        groups.setdefault(values, []).append(member.id)
    for values, ids in groups.items():
        yield dict(zip(listing.where, values, strict=True)), ids


async def _every_page(
    reads: Reads, listing: Listing[Any], parent_id: str | None, where: dict[str, object]
) -> list[Stored[Any]]:
    page = partial(reads.page, listing, parent_id=parent_id, where=where, limit=_PAGE)
    entities, after = await page()
    while after:
        more, after = await page(after=after)
        entities += more
    return entities


def _show(stored: Stored[Any] | None) -> str:
    if stored is None:
        return "nothing"
    return f"{stored.state!r} ({stored.created_at:%M:%S.%f} to {stored.updated_at:%M:%S.%f})"
