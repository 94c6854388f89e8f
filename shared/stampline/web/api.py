"""How a workload declares its routes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from stampline.core.entity import Entity, Tally
from stampline.core.errors import InvalidWorkload
from stampline.core.listing import Listing
from stampline.core.model import Command, State, StateT
from stampline.web import parameters, reading
from stampline.web.access import READ, WRITE, Access, Identify
from stampline.web.listing_queries import ListingQuery, described
from stampline.web.openapi import openapi_route
from stampline.web.parameters import Parameter
from stampline.web.place import Place
from stampline.web.route import Description, Route
from stampline.web.statuses import OperationStatus, status_route
from stampline.web.views import Show, View, model_of
from stampline.web.writing import WriteHandler

ChildT = TypeVar("ChildT", bound=State)


class _Who(NamedTuple):
    public: bool
    role: str | None


class Api:
    """A workload's routes under `root`, with `{root}/operations/…` and `{root}/openapi.json`."""

    def __init__(
        self,
        title: str,
        *,
        root: str,
        version: str = "1.0",
        entities: Iterable[Entity[Any]] = (),
        identify: Identify | None = None,
    ) -> None:
        """`entities` are those with no routes, which only subscribers or `submit` address.

        `identify` turns a request into a caller, ahead of Entra tokens and the write key.
        """
        self.identify = identify
        self.root = root.strip("/")
        self.entities: list[Entity[Any]] = list(entities)
        self.routes: list[Route] = []
        self.statuses = f"{self.root}/operations".lstrip("/")
        self.add(status_route("get_operation", self.statuses))
        self.add(
            openapi_route(f"{self.root}/openapi.json".lstrip("/"), title, version, self.routes)
        )

    def resource(
        self,
        path: str,
        entity: Entity[StateT],
        *,
        show: Show[StateT] | None = None,
        text_ids: bool = False,
    ) -> "Resource[StateT]":
        """Without `show`, the whole state is shown. Ids are GUIDs unless they are `text_ids`."""
        if entity.parent:
            raise InvalidWorkload(f"{entity.name} is a child: add it to its parent's resource")
        collection = f"{self.root}/{path.strip('/')}".lstrip("/")
        return Resource(
            self, Place(entity, None, collection, self.statuses, View(entity, show), text_ids)
        )

    def add(self, route: Route) -> None:
        for other in self.routes:
            same_path = other.template.lower() == route.template.lower()
            if other.name == route.name or (same_path and {*other.methods} & {*route.methods}):
                raise InvalidWorkload(f"the route {route.name} clashes with {other.name}")
        self.routes.append(route)


class Resource(Generic[StateT]):
    """The routes of one entity. Each is closed unless it is `public`.

    A closed route needs its `role` or, with none given, the write key or the usual role.
    """

    def __init__(self, api: Api, place: Place[StateT]) -> None:
        api.entities.append(place.entity)
        self._api = api
        self._place = place
        self._view = place.view.model
        self._name = place.entity.name

    def child(
        self,
        path: str,
        entity: Entity[ChildT],
        *,
        show: Show[ChildT] | None = None,
        text_ids: bool = False,
    ) -> "Resource[ChildT]":
        parent = self._place
        if entity.parent is not parent.entity:
            raise InvalidWorkload(f"the parent of {entity.name} is not {self._name}")
        collection = f"{parent.member}/{path.strip('/')}"
        return Resource(
            self._api,
            Place(entity, parent, collection, parent.statuses, View(entity, show), text_ids),
        )

    def create(
        self,
        command: type[Command],
        *,
        public: bool = False,
        role: str | None = None,
        client_ids: bool = False,
    ) -> None:
        """POST on the collection. With `client_ids`, the body may choose the `id`."""
        handler = WriteHandler(self._place, command, creates=True, client_ids=client_ids)
        self._write("create", "POST", self._place.collection, handler, _Who(public, role))

    def action(
        self, name: str, command: type[Command], *, public: bool = False, role: str | None = None
    ) -> None:
        """POST on `name` under one entity."""
        handler, verb = WriteHandler(self._place, command), re.sub(r"\W", "_", name)
        self._write(verb, "POST", f"{self._place.member}/{name}", handler, _Who(public, role))

    def update(
        self, command: type[Command], *, public: bool = False, role: str | None = None
    ) -> None:
        """PUT on one entity."""
        self._write(
            "update",
            "PUT",
            self._place.member,
            WriteHandler(self._place, command),
            _Who(public, role),
        )

    def delete(
        self, command: type[Command], *, public: bool = False, role: str | None = None
    ) -> None:
        """DELETE on one entity."""
        handler = WriteHandler(self._place, command)
        self._write("delete", "DELETE", self._place.member, handler, _Who(public, role))

    def get(self, *, public: bool = False, role: str | None = None) -> None:
        """GET on one entity, with its ETag."""
        description = Description(
            f"Get one {self._name}",
            {200: self._view, 304: None},
            problems=[400, 404],
            parameters=[parameters.IF_NONE_MATCH, parameters.SESSION],
        )
        self._place.readers.update([None] if public else [role] if role else [READ, WRITE])
        handler = partial(reading.get, self._place)
        self._add("get", "GET", self._place.member, _Who(public, role), handler, description)

    def page(
        self,
        *listings: Listing[StateT],
        ranged: bool = False,
        limit: int = 100,
        show: Show[StateT] | None = None,
        public: bool = False,
        role: str | None = None,
    ) -> None:
        """GET on the collection: a page of the listing whose filters the query gives.

        If `ranged`, `from` and `to` bound the field that it is ordered by.
        """
        if not listings or any(each.entity is not self._place.entity for each in listings):
            raise InvalidWorkload(f"a page of {self._name} needs listings of that entity")
        queries = [ListingQuery(listing, ranged) for listing in listings]
        view = View(self._place.entity, show) if show else self._place.view
        description = Description(
            f"List each {self._name}",
            {200: list[view.model]},  # type: ignore[name-defined]
            problems=[400],
            parameters=[*described(queries), parameters.limit_parameter(limit), parameters.SESSION],
        )
        handler = partial(reading.page, self._place, queries, view, limit)
        self._add("list", "GET", self._place.collection, _Who(public, role), handler, description)

    def summary(
        self,
        tally: Tally[StateT],
        *,
        show: Callable[[Counter[str]], BaseModel],
        public: bool = False,
        role: str | None = None,
    ) -> None:
        """GET on the collection: the sums of `tally`."""
        description = Description(
            f"Sum up each {self._name}",
            {200: model_of(show)},
            problems=[400],
            parameters=[parameters.SESSION],
        )
        handler = partial(reading.summary, self._place, tally, show)
        self._add(
            "summarise", "GET", self._place.collection, _Who(public, role), handler, description
        )

    def _write(
        self, verb: str, method: str, template: str, handler: WriteHandler, access: _Who
    ) -> None:
        entity = self._place.entity
        decider = entity.decider_for(handler.command)
        if handler.creates and not (decider.creates or entity.initial):
            raise InvalidWorkload(
                f"{decider.function.__name__} creates a {self._name}, so its first parameter"
                f" must be {entity.state.__name__} | None"
            )
        extra = [parameters.IF_MATCH] if handler.client_ids or not handler.creates else []
        extra += [
            Parameter(flag.name, "header", flag.description, {"type": "string"})
            for flag in handler.flags.values()
        ]
        answers = {204: None} if method == "DELETE" else {200: self._view, 201: self._view}
        description = Description(
            f"{verb.capitalize()} one {self._name}",
            {202: OperationStatus, **answers},
            problems=[400, 404, 409, 410, 412, 422, *([413, 415] if handler.body else [])],
            parameters=[parameters.IDEMPOTENCY_KEY, parameters.PREFER, *extra],
            body=handler.body,
        )
        self._add(verb, method, template, access, handler, description)

    def _add(
        self,
        verb: str,
        method: str,
        template: str,
        access: _Who,
        handler: Any,
        description: Description,
    ) -> None:
        if access.public and access.role:
            raise InvalidWorkload(f"{verb}_{self._name} cannot both be public and need a role")
        ids = [place.id_parameter for place in (self._place.parent, self._place) if place]
        in_path = [each for each in ids if f"{{{each.name}}}" in template]
        description = replace(description, parameters=[*in_path, *description.parameters])
        kind = Access.PUBLIC if access.public else Access.WRITE
        roles = (access.role,) if access.role else (READ, WRITE) if method == "GET" else (WRITE,)
        self._api.add(
            Route(f"{verb}_{self._name}", [method], template, kind, handler, description, roles)
        )
