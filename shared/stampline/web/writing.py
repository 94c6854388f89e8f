"""The handler of every write route."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, WithJsonSchema, create_model

from stampline.core.entity import Ref
from stampline.core.errors import Unavailable
from stampline.core.hashing import derived_id
from stampline.core.intake import Submission
from stampline.core.model import Command
from stampline.core.operation import Envelope, made_up_id
from stampline.core.status import RUNNING, Status, Ticket, wait_for
from stampline.web import parameters, tokens
from stampline.web.bodies import json_body, validated
from stampline.web.exchange import Call, Request, Response
from stampline.web.fields import HeaderFlag
from stampline.web.place import Place
from stampline.web.problems import Problem
from stampline.web.statuses import status_response, with_session

# What a .NET client sends for an id that it never set.
_NO_ID = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class WriteHandler:
    place: Place[Any]
    command: type[Command]
    # The route is the collection's, so the entity's id is not in the path.
    creates: bool = False
    client_ids: bool = False

    @cached_property
    def flags(self) -> dict[str, HeaderFlag]:
        fields = self.command.model_fields.items()
        return {
            name: mark
            for name, field in fields
            for mark in field.metadata
            if isinstance(mark, HeaderFlag)
        }

    @cached_property
    def body(self) -> type[BaseModel] | None:
        """The command with the id that a client may choose, and with its flags hidden."""
        extra: dict[str, Any] = dict.fromkeys(
            self.flags, (Annotated[Any, WithJsonSchema(None)], False)
        )
        if self.client_ids and "id" not in self.command.model_fields:
            extra["id"] = (
                Annotated[str, WithJsonSchema(self.place.id_parameter.schema)] | None,
                None,
            )
        elif self.command.model_fields.keys() == self.flags.keys():
            return None
        return (
            create_model(self.command.__name__, __base__=self.command, **extra)
            if extra
            else self.command
        )

    async def __call__(self, call: Call) -> Response:
        request = call.request
        submission = self._submission(call)
        ref, (envelope,) = submission.ref, await call.stamp.intake.accept(submission)
        ticket = Ticket.of(envelope)

        seconds = parameters.wait(request)
        status = await wait_for(call.stamp.backend, ticket, seconds) if seconds else RUNNING
        response = await self._outcome(call, ref, status) or status_response(202, ticket, status)
        response.headers["Location"] = self.place.path(request, ref)
        response.headers["Operation-Location"] = (
            f"{request.prefix}/{self.place.statuses}/{tokens.from_ticket(ticket)}"
        )
        if _is_repeat(status, envelope):
            response.headers["Idempotent-Replayed"] = "true"
        return with_session(response, status)

    def _submission(self, call: Call) -> Submission:
        request = call.request
        parent_id = self.place.parent_id(request)
        id = None if self.creates else self.place.ref(request).id
        command, chosen_id = self._command(request)
        id = id or chosen_id

        if key := parameters.idempotency_key(request):
            kind = f"{request.method} {self.command.__name__}"
            resource = (self.place.entity.name, parent_id or "", id or "")
            operation = derived_id(call.caller.tenant, call.caller.subject, kind, *resource, key)
        else:
            operation = call.stamp.backend.new_id()

        ref = Ref(self.place.entity, id or made_up_id(operation), parent_id, call.caller.tenant)
        tags = parameters.if_match(request)
        # Nothing can match an entity whose id is only now being made up.
        if_match = tags if id else None
        return Submission(ref, command, operation, call.caller, if_match, request.traceparent)

    def _command(self, request: Request) -> tuple[Command, str | None]:
        body = validated(self.body, json_body(request)) if self.body else self.command()
        if type(body) is self.command and not (self.flags or self.client_ids):
            return body, None
        fields = dict(vars(body))
        for name, flag in self.flags.items():
            fields[name] = request.headers.get(flag.name.lower(), "").strip().lower() == "true"
        given = fields["id"] if self.client_ids else None
        id = None if given is None else self.place.id_from(str(given), "id")
        own = self.command.__pydantic_fields__.keys()
        was_given = (body.model_fields_set | self.flags.keys()) & own
        command = self.command.model_construct(was_given, **{name: fields[name] for name in own})
        return command, None if id == _NO_ID else id

    async def _outcome(self, call: Call, ref: Ref, status: Status) -> Response | None:
        """The answer to a wait, if the operation has ended and its result can still be shown."""
        if status.record is None:
            return None
        if error := status.error:
            return Problem(error["httpStatus"], error["message"], code=error["code"]).response()
        if status.record.get("deletes"):
            return Response(204)
        with suppress(Unavailable):
            if self.place.is_readable_by(call.caller) and (
                found := await call.stamp.reads.document(ref, status.session)
            ):
                return self.place.response(201 if status.record.get("created") else 200, found)
        return None


def _is_repeat(status: Status, envelope: Envelope) -> bool:
    return status.record is not None and status.record["acceptedAt"] != envelope.accepted_at
