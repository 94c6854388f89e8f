"""Where an entity is found in the API, and how it is shown."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

from pydantic.alias_generators import to_camel

from stampline.core.callers import ID_PATTERN, Caller
from stampline.core.entity import Entity, Ref
from stampline.core.fold import content_tag
from stampline.core.model import StateT
from stampline.core.ports import Document
from stampline.web.exchange import Request, Response, json_response
from stampline.web.fields import GUID_SCHEMA, guid
from stampline.web.parameters import Parameter
from stampline.web.problems import invalid
from stampline.web.views import View


@dataclass(frozen=True)
class Place(Generic[StateT]):
    entity: Entity[StateT]
    parent: "Place[Any] | None"
    # Route templates: of the collection, and of the operations' statuses.
    collection: str
    statuses: str
    view: View
    text_ids: bool
    # Who may GET one. Until that route is declared, nobody.
    readers: set[str | None] = field(default_factory=set)

    def is_readable_by(self, caller: Caller) -> bool:
        """`readers` holds roles, and None if the route is public."""
        return not self.readers.isdisjoint((None, *caller.roles))

    @cached_property
    def id_parameter(self) -> Parameter:
        schema = {"type": "string", "pattern": ID_PATTERN} if self.text_ids else GUID_SCHEMA
        return Parameter(
            to_camel(f"{self.entity.name}_id"), "path", f"The {self.entity.name}'s id.", schema
        )

    @property
    def member(self) -> str:
        return f"{self.collection}/{{{self.id_parameter.name}}}"

    def id_from(self, text: str, field: str) -> str:
        try:
            if not self.text_ids:
                return guid(text)
            if re.fullmatch(ID_PATTERN, text):
                return text
            raise ValueError("must be a letter or digit, then up to 127 of those or . _ ~ @ + -")
        except ValueError as error:
            raise invalid({field: str(error)}) from None

    def parent_id(self, request: Request) -> str | None:
        return self.parent.ref(request).id if self.parent else None

    def ref(self, request: Request, tenant: str = "") -> Ref:
        parent_id, name = self.parent_id(request), self.id_parameter.name
        return Ref(self.entity, self.id_from(request.route_params[name], name), parent_id, tenant)

    def path(self, request: Request, ref: Ref) -> str:
        ids = {self.parent.id_parameter.name: ref.parent_id} if self.parent else {}
        return f"{request.prefix}/{self.collection.format_map(ids)}/{ref.id}"

    def response(self, status: int, document: Document) -> Response:
        response = json_response(status, self.view.of(document))
        response.headers["ETag"] = f'"{content_tag(document)}"'
        return response
