"""Alerts and the workbook name only what exists."""

import json
import re
import subprocess
import sys
from functools import cache

import pytest

from stampline.core.health import Verdict
from tests.infra.claims import PRODUCTION, RUNBOOK_URL, claim
from tests.infra.documented import HOURLY_METRICS, METRICS, PREMIUM_METRICS
from tests.infra.stamps import stamps_of
from tests.support.server import ROOT

pytestmark = pytest.mark.infra

# In a process of its own, since a process can set its meter provider only once.
EMIT = """
import asyncio, json
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from stampline.adapters.sqlite.broker import SqliteBroker
from stampline.adapters.sqlite.event_hub import SqliteEventHub
from tests.support.sqlite_store import SqliteStore
from stampline.core import counters, telemetry, topology
from stampline.core.backend import Backend, Timings
from stampline.local.embedded import MemoryNoticeboard
from stampline.operations.monitor import monitor

reader = InMemoryMetricReader()
metrics.set_meter_provider(MeterProvider([reader]))
services = SqliteStore(":memory:"), SqliteBroker(":memory:", topology.QUEUES), MemoryNoticeboard()
timings, event_hub = Timings(probe_deadline=0.1), SqliteEventHub(":memory:")
asyncio.run(monitor(Backend("test", *services, timings, event_hub=event_hub)))
for each in [*vars(telemetry).values(), *counters._METRICS.values()]:
    if isinstance(each, metrics.Counter):
        each.add(1)
    elif isinstance(each, metrics.Histogram):
        each.record(1)
emitted = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
print(json.dumps({
    each.name: [key for point in each.data.data_points for key in point.attributes]
    for each in emitted
}))
"""


@cache
def emitted():
    """The app's metrics, with the dimensions that a round of the probe gives them."""
    return json.loads(subprocess.check_output([sys.executable, "-c", EMIT], timeout=60))


def alerts_of(deployment):
    return [*deployment.of("/metricAlerts"), *deployment.of("/scheduledQueryRules")]


def queries_of(deployment):
    alerts = deployment.of("/scheduledQueryRules")
    charts = json.loads(deployment.one("/workbooks")["properties"]["serializedData"])["items"][1:]
    return [each["properties"]["criteria"]["allOf"][0]["query"] for each in alerts] + [
        each["content"]["query"] for each in charts
    ]


@claim(
    ("DeadletteredMessages", "DeadLetteredMessages"),
    ('"aggregation": "Count"', '"aggregation": "Total"'),
    ('"StatusCode"', '"Status"'),
    ('"window": "PT1H"', '"window": "PT5M"'),
    ("'Premium'", "'Standard'"),
)
def test_each_metric_alert_asks_for_what_azure_documents_of_its_resource(deployment):
    for alert in (each["properties"] for each in deployment.of("/metricAlerts")):
        resource = deployment.resources[alert["scopes"][0]]
        (criterion,) = alert["criteria"]["allOf"]
        metric = criterion["metricName"]
        assert metric in METRICS[resource["type"]]
        aggregations, dimensions = METRICS[resource["type"]][metric]
        assert criterion["timeAggregation"] in aggregations
        assert {each["name"] for each in criterion["dimensions"]} <= dimensions
        assert metric not in PREMIUM_METRICS or resource["sku"]["name"] == "Premium"
        assert metric not in HOURLY_METRICS or alert["windowSize"] == "PT1H"


@claim(
    ("stampline.outbox_lag", "stampline.outbox.lag"),
    ("stampline.store.request_charge", "stampline.request_charge"),
    ("customDimensions.status", "customDimensions.verdict"),
    ('== \\"Unhealthy', '== \\"Failed'),
)
def test_each_query_asks_for_what_the_app_emits(deployment):
    for query in queries_of(deployment):
        names = re.findall(r'"(stampline\.[^"]*)"', query)
        assert names or query.startswith("requests")
        for name in names:
            assert name in emitted()
            assert set(re.findall(r"customDimensions\.(\w+)", query)) <= set(emitted()[name])
        assert set(re.findall(r'status\) == "(\w+)"', query)) <= set(Verdict.__args__)


@claim(
    ('"runbook": "Outbox lag"', '"runbook": "Outbox is lagging"'),
    ("runbook, ' ', '-')", "runbook, ' ', '_')"),
)
def test_each_alert_points_to_a_heading_of_the_runbook(deployment):
    headings = re.findall(r"^## (.+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings]
    if "runbookUrl" in deployment.parameters:
        endings = tuple(f" {RUNBOOK_URL}#{anchor}" for anchor in anchors)
    else:
        endings = tuple(f' "{heading}" in the runbook.' for heading in headings)
    for alert in alerts_of(deployment):
        assert alert["properties"]["description"].endswith(endings)


@claim(
    ('"enabled": true', '"enabled": false'),
    ("length(parameters('alertEmails'))", "0"),
)
def test_each_alert_is_on_and_tells_the_operators(deployment):
    group = deployment.one("/actionGroups")
    told = [each["emailAddress"] for each in group["properties"]["emailReceivers"]]
    assert told == deployment.parameters["alertEmails"]
    for alert in alerts_of(deployment):
        assert alert["properties"]["enabled"]
        assert group["id"] in str(alert["properties"]["actions"])


@claim(
    ("variables('onPremiumNamespaces')", "createArray()"),
    ("variables('probes'), variables('stampNames')", "variables('probes'), ''"),
    on=PRODUCTION,
)
def test_production_watches_every_service_and_expects_a_probe_from_every_stamp(deployment):
    watched = {
        (each["properties"]["scopes"][0], each["properties"]["criteria"]["allOf"][0]["metricName"])
        for each in deployment.of("/metricAlerts")
    }
    assert watched == {
        (resource["id"], metric)
        for kind, metrics in METRICS.items()
        for resource in deployment.of(kind)
        for metric in metrics
    }
    rules = {each["name"].partition("-")[2]: each for each in deployment.of("/scheduledQueryRules")}
    assert rules.keys() >= {"probe-silent", "probe-failing", "outbox-lag"}
    silent = rules["probe-silent"]["properties"]["criteria"]["allOf"][0]["query"]
    assert json.dumps([stamp.name for stamp in stamps_of(deployment)]) in silent
