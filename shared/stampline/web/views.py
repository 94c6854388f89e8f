"""How an entity is shown: a workload's `show` function, and the cache of what it gave."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar, get_type_hints

import orjson
from pydantic import BaseModel, create_model
from pydantic.alias_generators import to_pascal

from stampline.core.entity import Entity
from stampline.core.errors import InvalidWorkload
from stampline.core.fold import stored_in
from stampline.core.model import Model, StateT, Stored
from stampline.core.ports import Document
from stampline.web.exchange import to_json

Show = Callable[[Stored[StateT]], BaseModel]
ShowT = TypeVar("ShowT", bound=Show[Any])

# For each view: how many entities are remembered, and the longest state among them.
_REMEMBERED = 2048
_LONGEST = 4096

# All that a `show` gets to see. So a changed entity is another key, and nothing goes stale.
_SEEN = ("entityId", "parentId", "state", "version", "format", "createdAt", "updatedAt")
_seen_in = itemgetter(*_SEEN)

_MARK = "stampline_cached_view"


def cached_view(show: ShowT) -> ShowT:
    """Declares that `show` depends on its argument alone: not on the time, the caller or chance.

    Each read still goes to the store, but an entity that has not changed is not shown anew.
    """
    setattr(show, _MARK, show)
    return show


class View:
    def __init__(self, entity: Entity[StateT], show: Show[StateT] | None) -> None:
        self._entity = entity
        self._show = show or _whole(entity)
        # `functools.wraps` copies the mark to a wrapper, of which nothing was declared.
        self._is_cached = getattr(self._show, _MARK, None) is self._show
        self._remembered = lru_cache(_REMEMBERED)(self._as_json)
        self.model = model_of(self._show)

    def of(self, document: Document) -> object:
        """Content for a JSON response."""
        if self._is_cached and len(document["state"]) <= _LONGEST:
            return self._remembered(_seen_in(document))
        return self.anew(document)

    def anew(self, document: Document) -> BaseModel:
        return self._show(stored_in(self._entity, document))

    def _as_json(self, seen: tuple[object, ...]) -> orjson.Fragment:
        shown = self.anew(dict(zip(_SEEN, seen, strict=True)))
        # Copied, because what orjson returns keeps hold of a buffer of 8 KB or more.
        return orjson.Fragment(bytes(memoryview(to_json(shown))))


def _whole(entity: Entity[StateT]) -> Show[StateT]:
    """Shows every field of the state, between the id and the times."""
    own: dict[str, Any] = {
        name: (each.annotation, each) for name, each in entity.state.model_fields.items()
    }
    times: dict[str, Any] = {"created_at": (datetime, ...), "updated_at": (datetime, ...)}
    view = create_model(
        f"{to_pascal(entity.name)}View",
        __base__=Model,
        **{"id": (str, ...), **times, **{name: each for name, each in own.items() if name != "id"}},
    )

    def show(stored: Stored[StateT]) -> BaseModel:
        around = {"id": stored.id, "created_at": stored.created_at, "updated_at": stored.updated_at}
        return view.model_construct(**{**around, **vars(stored.state), "id": stored.id})

    show.__annotations__["return"] = view
    return show


def model_of(show: Callable[..., BaseModel]) -> Any:
    view = get_type_hints(show).get("return")
    if not (isinstance(view, type) and issubclass(view, BaseModel)):
        raise InvalidWorkload(f"{show.__name__} must be annotated to return a pydantic model")
    return view
