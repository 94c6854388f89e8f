"""The port's messages as the SDK's, and back."""

from typing import Any

from azure.servicebus import ServiceBusReceivedMessage
from azure.servicebus.amqp import AmqpAnnotatedMessage, AmqpMessageBodyType, AmqpMessageProperties

from stampline.core.clock import to_datetime, to_microseconds
from stampline.core.ports import Delivery, Message
from stampline.core.topology import Source

_SCHEDULED_FOR = "x-opt-scheduled-enqueue-time"


def to_sdk(message: Message) -> AmqpAnnotatedMessage:
    """The same bytes as from a `ServiceBusMessage`, which takes longer to make."""
    due = message.deliver_at
    return AmqpAnnotatedMessage(
        data_body=message.body,
        properties=AmqpMessageProperties(message_id=message.id, content_type=message.content_type),
        application_properties=dict(message.properties),
        annotations=None if due is None else {_SCHEDULED_FOR: to_datetime(due)},
    )


def to_delivery(received: ServiceBusReceivedMessage, source: Source, lock: Any = None) -> Delivery:
    """Takes whatever another program may have sent, since that is what dead letters hold."""
    properties = {
        _text(key): _text(value) for key, value in (received.application_properties or {}).items()
    }
    # The broker adds these two. Left in, they would follow a resubmitted copy.
    reason = properties.pop("DeadLetterReason", None)
    properties.pop("DeadLetterErrorDescription", None)
    is_data = received.body_type == AmqpMessageBodyType.DATA
    body = b"".join(received.body) if is_data else _text(received.body).encode()
    enqueued_at = received.enqueued_time_utc
    return Delivery(
        Message(_text(received.message_id), body, properties, _text(received.content_type)),
        source,
        sequence=received.sequence_number or 0,
        enqueued_at=to_microseconds(enqueued_at) if enqueued_at else 0,
        # AMQP counts only the earlier deliveries.
        count=(received.delivery_count or 0) + (lock is not None),
        dead_letter_reason=reason,
        lock=lock,
    )


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
