"""Stampline's public names. A workload needs no others, and its tests only `stampline.testing`."""

from stampline.core.callers import Caller
from stampline.core.entity import Entity
from stampline.core.errors import InvalidWorkload, Rejected, Unavailable
from stampline.core.model import Command, Deletion, Event, Model, State, Stored
from stampline.core.operation import Id
from stampline.core.subscribers import Occurrence, Send
from stampline.triggers.app import blueprints
from stampline.triggers.direct import get, page, submit
from stampline.web.access import Unauthorized
from stampline.web.api import Api
from stampline.web.exchange import Request
from stampline.web.fields import Amount, HeaderFlag, Text, matching
from stampline.web.views import cached_view

__all__ = [
    "Amount",
    "Api",
    "Caller",
    "Command",
    "Deletion",
    "Entity",
    "Event",
    "HeaderFlag",
    "Id",
    "InvalidWorkload",
    "Model",
    "Occurrence",
    "Rejected",
    "Request",
    "Send",
    "State",
    "Stored",
    "Text",
    "Unauthorized",
    "Unavailable",
    "blueprints",
    "cached_view",
    "get",
    "matching",
    "page",
    "submit",
]
