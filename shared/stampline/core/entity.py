"""How a workload declares an entity: its state, its rules, and the ways it is listed."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from types import NoneType
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints, overload

from stampline.core.callers import ID_PATTERN, Caller, partition_of
from stampline.core.errors import InvalidWorkload
from stampline.core.listing import Listing
from stampline.core.model import Command, Deletion, Event, Model, State, StateT
from stampline.core.model_checks import check_storable, classes_in

# The library's own entities have names that begin so.
INTERNAL = "stampline_"
REACTIONS = f"{INTERNAL}reaction"

# Two attempts must fit in the time for which a message's lock is renewed.
_LONGEST_EFFECT = 120

Decide = TypeVar("Decide", bound=Callable[..., Event | Iterable[Event] | None])
Subscribe = TypeVar("Subscribe", bound=Callable[..., Any])
Evolve = TypeVar("Evolve", bound=Callable[..., State])


@dataclass(frozen=True)
class Decider:
    command: type[Command]
    function: Callable[..., Event | Iterable[Event] | None]
    # It accepts None for the state, so it can bring the entity into being.
    creates: bool
    last_accepted_wins: bool
    takes_caller: bool = False


@dataclass(frozen=True)
class Evolver:
    event: type[Event]
    function: Callable[..., State]
    creates: bool


@dataclass(frozen=True)
class Subscriber:
    function: Callable[..., Any]
    events: Mapping[str, type[Event]]
    takes_occurrence: bool
    # In seconds, for an effect. A pure subscriber has none.
    timeout: float | None = None


@dataclass(frozen=True)
class Tally(Generic[StateT]):
    """Sums over one parent's children, committed together with each change to a child."""

    entity: "Entity[StateT]"
    name: str
    count: Callable[[StateT], Mapping[str, int]]


class Entity(Generic[StateT]):
    """A kind of thing whose commands are decided one at a time.

    Every stamp reads and commits it in the hub region, so its rules hold everywhere. `any_region`
    declares that its events merge instead, so that each stamp may use its own region. With a
    `parent`, it lives in that parent's partition, exists only while the parent does, and shares its
    `any_region` choice.
    """

    def __init__(
        self,
        name: str,
        state: type[StateT],
        *,
        parent: "Entity[Any] | None" = None,
        any_region: bool = False,
    ) -> None:
        if parent and parent.parent:
            raise InvalidWorkload(f"{name}: its parent {parent.name} is itself a child")
        self.name: str = _checked_name(name)
        self.state = state
        self.parent: Entity[Any] | None = parent
        self.any_region: bool = parent.any_region if parent else any_region
        # A state whose fields all have defaults needs no command to create it.
        self._needs_creating = any(field.is_required() for field in state.model_fields.values())
        # Set for the health probe alone, whose documents expire and whose commands are given up.
        self.expires_after: int | None = None
        self.deciders: dict[str, Decider] = {}
        self.evolvers: dict[str, Evolver] = {}
        self.subscribers: dict[str, Subscriber] = {}
        self.listings: dict[str, Listing[StateT]] = {}
        self.tallies: dict[str, Tally[StateT]] = {}

    @property
    def initial(self) -> StateT | None:
        """A new one each time, so that a handler which changes its state spoils no other entity."""
        return None if self._needs_creating else self.state()

    @property
    def in_anothers_partition(self) -> bool:
        return self.parent is not None or self.name == REACTIONS

    @property
    def is_internal(self) -> bool:
        return self.name.startswith(INTERNAL)

    @overload
    def decide(self, function: Decide, /) -> Decide: ...

    @overload
    def decide(self, /, *, last_accepted_wins: bool) -> Callable[[Decide], Decide]: ...

    def decide(
        self, function: Decide | None = None, /, *, last_accepted_wins: bool = False
    ) -> Decide | Callable[[Decide], Decide]:
        """Registers `function(state, command)`, which returns events or raises `Rejected`.

        A third parameter, annotated `Caller`, is given who sent the command.
        `last_accepted_wins` orders the command's events by when it was accepted, whenever it
        arrives. That suits edits, whose events do not depend on the state.
        """

        def register(function: Decide) -> Decide:
            *_, last = [None, *inspect.signature(function).parameters]
            takes_caller = get_type_hints(function).get(last or "") is Caller
            creates, commands = self._signature(function, Command, 2 + takes_caller)
            for command in commands:
                decider = Decider(command, function, creates, last_accepted_wins, takes_caller)
                self._add(self.deciders, command.__name__, decider)
            return function

        return register(function) if function else register

    def evolve(self, function: Evolve, /) -> Evolve:
        """Registers `function(state, event)`, which returns the next state and never fails."""
        creates, events = self._signature(function, Event, 2)
        for event in events:
            self._add(self.evolvers, event.__name__, Evolver(event, function, creates))
        return function

    def subscribe(self, function: Subscribe, /) -> Subscribe:
        """Registers `function(event)` or `function(event, occurrence)`, which returns `Send`s.

        Its name identifies its reactions. After a rename, an event that is seen again counts anew.
        """
        return self._subscribe(function, None)

    def effect(self, *, timeout: float = 30) -> Callable[[Subscribe], Subscribe]:
        """Registers an async subscriber, which may do I/O for up to `timeout` seconds.

        It can be called again until its outcome is recorded, so it should pass
        `occurrence.idempotency_key` on to whatever it calls.
        """
        if not 0 < timeout <= _LONGEST_EFFECT:
            raise InvalidWorkload(f"an effect's timeout is from 0 to {_LONGEST_EFFECT} seconds")
        return lambda function: self._subscribe(function, timeout)

    def _subscribe(self, function: Subscribe, timeout: float | None) -> Subscribe:
        parameters = list(inspect.signature(function).parameters)
        events = _classes(get_type_hints(function).get(parameters[0])) if parameters else []
        if (
            len(parameters) > 2
            or not (events and all(issubclass(event, Event) for event in events))
            or inspect.iscoroutinefunction(function) != bool(timeout)
        ):
            kind = "an async" if timeout else "a plain"
            raise InvalidWorkload(
                f"{self.name}: {function.__name__} must be {kind} function of an annotated Event"
                " and, if it wants one, an Occurrence"
            )
        by_name = {event.__name__: event for event in events}
        self._add(
            self.subscribers,
            function.__name__,
            Subscriber(function, by_name, len(parameters) == 2, timeout),
        )
        return function

    def listing(
        self, name: str, *, order_by: str, where: Sequence[str] = (), descending: bool = False
    ) -> Listing[StateT]:
        """`where` and `order_by` name fields of the state, or `created_at` or `updated_at`."""
        fields = (where,) if isinstance(where, str) else tuple(where)
        listing = Listing(self, f"{self.name}_{_checked_name(name)}", fields, order_by, descending)
        self._add(self.listings, name, listing)
        return listing

    def tally(self, name: str, count: Callable[[StateT], Mapping[str, int]]) -> Tally[StateT]:
        """`count` gives what one child adds to each sum while it exists."""
        if self.parent is None:
            raise InvalidWorkload(f"{self.name}: only an entity with a parent can have a tally")
        tally = Tally(self, _checked_name(name), count)
        self._add(self.tallies, name, tally)
        return tally

    def decider_for(self, command: type[Command]) -> Decider:
        decider = self.deciders.get(command.__name__)
        if decider is None or decider.command is not command:
            raise InvalidWorkload(f"{self.name}: no function decides {command.__name__}")
        return decider

    def check(self) -> None:
        """Once all is declared: fails for a mistake, and gives subscribers events' subclasses."""
        events = {name: evolver.event for name, evolver in self.evolvers.items()}
        for decider in self.deciders.values():
            if self.tallies and decider.last_accepted_wins:
                # A record says what it added to the tallies, which a refold could not change.
                raise InvalidWorkload(
                    f"{self.name}: with a tally, no edit can be last_accepted_wins"
                )
            for event in _returned_by(decider.function):
                if issubclass(event, Deletion):
                    events[event.__name__] = event
                elif (
                    issubclass(event, Event) and event is not Event and event.__name__ not in events
                ):
                    raise InvalidWorkload(f"{self.name}: no function evolves {event.__name__}")
        stored: list[type[Model]] = [self.state, *events.values()]
        for model in [*stored, *(decider.command for decider in self.deciders.values())]:
            check_storable(model)
        for name, subscriber in self.subscribers.items():
            heard: dict[str, type[Event]] = {}
            for wanted in subscriber.events.values():
                kinds = {title: each for title, each in events.items() if issubclass(each, wanted)}
                if not kinds:
                    raise InvalidWorkload(
                        f"{name} subscribes to {wanted.__name__}, which is no event of {self.name}"
                    )
                heard |= kinds
            self.subscribers[name] = replace(subscriber, events=heard)

    def _add(self, registry: dict[str, Any], name: str, value: object) -> None:
        if name in registry:
            raise InvalidWorkload(f"{self.name}: {name} is declared twice")
        registry[name] = value

    def _signature(
        self, function: Callable[..., object], base: type, count: int
    ) -> tuple[bool, list[Any]]:
        """Whether the function accepts an absent state, and the classes it handles."""
        hints = get_type_hints(function)
        annotations = [_classes(hints.get(name)) for name in inspect.signature(function).parameters]
        if (
            len(annotations) != count
            or self.state not in annotations[0]
            or not annotations[1]
            or not all(issubclass(handled, base) for handled in annotations[1])
            or inspect.iscoroutinefunction(function)
        ):
            raise InvalidWorkload(
                f"{self.name}: {function.__name__} must be a plain function with two annotated"
                f" parameters, a {self.state.__name__} and a subclass of {base.__name__}"
            )
        return NoneType in annotations[0], annotations[1]


class Ref(NamedTuple):
    """The address of one entity."""

    entity: Entity[Any]
    id: str
    parent_id: str | None = None
    tenant: str = ""

    @classmethod
    def within(cls, partition: str, entity: Entity[Any], id: str) -> "Ref":
        tenant, _, root_id = partition.rpartition(":")
        return cls(entity, id, root_id if entity.in_anothers_partition else None, tenant)

    @property
    def partition(self) -> str:
        return partition_of(self.tenant, self.parent_id or self.id)

    @property
    def document_id(self) -> str:
        return f"{self.entity.name}:{self.id}"

    @property
    def address(self) -> tuple[str, str, str]:
        return self.partition, self.entity.name, self.id

    @property
    def parent(self) -> "Ref | None":
        parent = self.entity.parent
        return Ref(parent, self.parent_id or self.id, None, self.tenant) if parent else None

    def checked(self) -> "Ref":
        if (self.parent_id is not None) != self.entity.in_anothers_partition:
            need = "needs a" if self.entity.parent else "takes no"
            raise ValueError(f"a {self.entity.name} {need} parent id")
        if not (_is_id(self.id) and all(map(_is_id, filter(None, (self.parent_id, self.tenant))))):
            raise ValueError(f"an id must match {ID_PATTERN}")
        return self


_is_id = re.compile(ID_PATTERN).fullmatch


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise InvalidWorkload(f"{name!r}: a name has up to 40 lower-case letters, digits and _")
    return name


@cache
def _returned_by(function: Callable[..., object]) -> list[type]:
    return _classes(get_type_hints(function).get("return"))


def _classes(annotation: object) -> list[type]:
    return list(classes_in(annotation))
