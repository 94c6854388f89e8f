import pytest
from azure.servicebus import ServiceBusMessage, ServiceBusMessageBatch

from stampline.adapters.service_bus.messages import to_sdk
from stampline.core.clock import to_datetime
from stampline.core.ports import Message


def encoded(message):
    batch = ServiceBusMessageBatch()
    batch.add_message(message)
    return batch._message


@pytest.mark.parametrize("due", [None, 1_800_000_000_123_000])
@pytest.mark.parametrize("properties", [{}, {"type": "Café"}])
def test_a_message_is_encoded_as_the_sdks_usual_class_would_be(due, properties):
    usual = ServiceBusMessage(
        b"{}",
        message_id="m",
        content_type="application/json",
        application_properties=properties,
        scheduled_enqueue_time_utc=due and to_datetime(due),
    )
    assert encoded(to_sdk(Message("m", b"{}", properties, deliver_at=due))) == encoded(usual)
