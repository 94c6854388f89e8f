"""The template gives each stamp what the app and its bindings use."""

import re

import pytest

from stampline.adapters.cosmos.account import plain_region
from stampline.adapters.cosmos.provision import indexing_policy
from stampline.adapters.settings import Settings
from stampline.core import topology
from stampline.core.topology import Subscription
from tests.infra.claims import PRODUCTION, claim, deployed
from tests.infra.documented import assigned_by_azure
from tests.infra.stamps import REQUIREMENTS, by_name, stamps_of
from tests.infra.tools import KEYS
from tests.support.server import catalog_app

pytestmark = pytest.mark.infra

READ_BY_THE_APP = [name for name, each in vars(Settings).items() if isinstance(each, property)]


@claim(
    ("STAMPLINE_HUB_REGION", "STAMPLINE_HUB"),
    ("STAMPLINE_SUBSCRIPTIONS", "STAMPLINE_SUBSCRIBERS"),
    ("STAMPLINE_PEER_SERVICE_BUS__clientId", "STAMPLINE_PEER_SERVICE_BUS__client"),
)
def test_a_stamp_has_the_required_settings_and_no_unknown_one(deployment):
    stamps = stamps_of(deployment)
    needed = {
        "always": True,
        "with several regions": len(deployment.parameters["stamps"]) > 1,
        "with a peer": len(stamps) > 1,
        "with subscribers": deployment.parameters["subscriptions"],
        "with an event hub": deployment.parameters.get("eventHubCommands"),
        "optional": False,
    }
    known = {each["name"]: needed[each["needed"]] for each in REQUIREMENTS["settings"]}
    for stamp in stamps:
        assert {name for name in known if known[name]} <= stamp.values.keys() <= known.keys()


@claim(
    ("STAMPLINE_DATABASE", "STAMPLINE_DB"),
    ("'managedidentity'", "'identity'"),
    (".clientId", ".principalId"),
    (".outputs.operatorKeyUri", ".outputs.writeKeyUri"),
)
def test_the_app_accepts_its_settings_and_signs_in_as_its_identity(deployment):
    for stamp in stamps_of(deployment):
        has = {"peer": stamp.settings.has_peer, "event_hubs": stamp.settings.has_event_hub}
        read = {name: stamp.read(name) for name in READ_BY_THE_APP if has.get(name, True)}
        client = assigned_by_azure(stamp.identity)["clientId"]
        for name in read.keys() & {"cosmos", "service_bus", "peer", "event_hubs", "storage"}:
            assert (read[name].managed, read[name].client_id) == (True, client)
        assert f"ClientId={client};" in stamp.values["APPLICATIONINSIGHTS_AUTHENTICATION_STRING"]
        assert stamp.app["properties"]["keyVaultReferenceIdentity"] == stamp.identity["id"]
        assert read["stamp"] == stamp.name
        assert plain_region(read["region"]) == stamp.app["location"]
        assert {name: stamp.settings.get(name) for name in KEYS} == KEYS


@claim(
    ("STAMPLINE_ENTRA_GUEST_TENANTS", "STAMPLINE_ENTRA_GUESTS"),
    ("STAMPLINE_OPERATOR_ROUTES", "STAMPLINE_OPS_ROUTES"),
)
def test_every_stamp_admits_the_callers_that_the_parameters_name(deployment):
    given = deployment.parameters
    wanted = given.get("entraAudience"), given.get("entraTenant"), given.get("entraGuestTenants")
    for stamp in stamps_of(deployment):
        entra = stamp.read("entra")
        found = (entra.audience, entra.home, sorted(entra.guests)) if entra else (None,) * 3
        assert found == wanted
        assert stamp.read("operator_routes") == given.get("operatorRoutes", True)


@claim(
    ("STAMPLINE_REGION", "STAMPLINE_PLACE"),
    ("STAMPLINE_COSMOS__accountEndpoint", "STAMPLINE_COSMOS__endpoint"),
    ('"name": "checks",\n', '"name": "check",\n'),
    ('"id": "leases"', '"id": "lease"'),
)
def test_every_binding_finds_its_settings_and_its_source(deployment):
    addresses = {
        "serviceBusTrigger": "fullyQualifiedNamespace",
        "cosmosDBTrigger": "accountEndpoint",
    }
    triggers = [each.trigger for each in catalog_app().functions]
    assert {each["type"] for each in triggers} == {*addresses, "httpTrigger", "timerTrigger"}
    for stamp in stamps_of(deployment):
        for trigger in (each for each in triggers if each["type"] in addresses):
            named = {*re.findall(r"%(\w+)%", str(trigger))}
            named.add(f"{trigger['connection']}__{addresses[trigger['type']]}")
            assert named <= stamp.values.keys()
            services = stamp.services()
            if trigger["type"] == "serviceBusTrigger":
                assert trigger["queueName"] in by_name(
                    deployment.of("/queues", services["namespace"])
                )
            else:
                containers = by_name(deployment.of("/containers", services["database"]))
                assert {trigger["containerName"], trigger["leaseContainerName"]} <= {*containers}


@claim(('"/rank"', '"/_ts"'), ('"/sort/*"', '"/order/*"'), ('"defaultTtl": -1', '"defaultTtl": 60'))
def test_the_containers_are_the_apps(deployment):
    database = stamps_of(deployment)[0].services()["database"]
    made = by_name(deployment.of("/containers", database))
    assert made.keys() == {each.name for each in topology.CONTAINERS}
    for container, required in zip(topology.CONTAINERS, REQUIREMENTS["containers"], strict=True):
        shape = made[container.name]["properties"]["resource"]
        assert required.items() <= shape.items()
        assert shape["partitionKey"]["paths"] == [f"/{container.partition_key}"]
        assert shape["indexingPolicy"] == indexing_policy(container)
        assert shape["conflictResolutionPolicy"] == {
            "mode": "LastWriterWins",
            "conflictResolutionPath": container.conflict_path,
        }


def queues_of(stamp, deployment):
    """Each queue and subscription that the stamp's app knows of, with its resource."""
    namespace = stamp.services()["namespace"]["id"]
    for queue in (*topology.QUEUES, *stamp.read("subscriptions")):
        id = f"{namespace}/{'topics' if isinstance(queue, Subscription) else 'queues'}/{queue.path}"
        assert id in deployment.resources
        yield queue, deployment.resources[id]


@claim(
    ('"name": "events"', '"name": "event"'),
    ('"maxDeliveryCount": 10', '"maxDeliveryCount": 3'),
    ('"deadLetteringOnMessageExpiration": true', '"deadLetteringOnMessageExpiration": false'),
)
def test_every_queue_and_subscription_exists_and_drops_nothing(deployment):
    for stamp in stamps_of(deployment):
        named = [each.name for each in stamp.read("subscriptions")]
        assert named == deployment.parameters["subscriptions"]
        for queue, resource in queues_of(stamp, deployment):
            properties = resource["properties"]
            assert properties["lockDuration"] == f"PT{queue.lock_seconds}S"
            assert properties["maxDeliveryCount"] == queue.max_deliveries
            assert properties["deadLetteringOnMessageExpiration"]
            assert not properties["requiresSession"]


@claim(("'$Default'", "'alone'"), ("only:{name}", "only:"))
def test_a_subscription_has_its_two_rules_and_no_catch_all(deployment):
    for stamp in stamps_of(deployment):
        for queue, resource in queues_of(stamp, deployment):
            if isinstance(queue, Subscription):
                filters = {"$Default": {}} | {
                    name: rule["properties"]["correlationFilter"]["properties"]
                    for name, rule in by_name(deployment.of("/rules", resource)).items()
                }
                assert sorted(filters.values(), key=str) == sorted(queue.rules, key=str)


@claim(
    ('"requiresDuplicateDetection": false', '"requiresDuplicateDetection": true'),
    ('"requiresDuplicateDetection": true', '"requiresDuplicateDetection": false'),
)
def test_queues_detect_duplicates_and_the_topic_lets_a_republished_event_through(deployment):
    for kind, detects in [("/queues", True), ("/topics", False)]:
        made = deployment.of(kind)
        assert {each["properties"]["requiresDuplicateDetection"] for each in made} == {detects}


@claim(
    # Data Owner in place of Reader, and Data Receiver in place of Data Sender.
    ("acdd72a7-3385-48ef-bd42-f606fba81ae7", "090c5cfd-751d-490a-894a-3ce6f1109419"),
    ("69a216fc-b8fb-44d8-bc22-1f3c2cd27a39", "4f6d3b9b-027b-4f4c-9142-0e5a2a2247e1"),
    ("[not(empty(parameters('peerNamespaceName')))]", "[false()]"),
    ("{0}/dbs/{1}", "{0}"),
)
def test_a_stamp_has_the_required_roles_on_what_its_settings_name_and_no_others(deployment):
    for stamp in stamps_of(deployment):
        services = stamp.services()
        required = {
            (each["id"], services[each["scope"]]["id"])
            for each in REQUIREMENTS["roles"]
            if "peer" in services or not each["scope"].startswith("peer")
            if "event hub" in services or each["scope"] != "event hub"
        }
        assert stamp.roles() == required


@claim(
    ("'function:apply_command'", "'function:apply'"),
    ('"perInstanceConcurrency": 64', '"perInstanceConcurrency": 1'),
    ("RollingUpdate", "Recreate"),
    ("zoneRedundant, 2, 0)", "zoneRedundant, 0, 0)"),
    on=PRODUCTION,
)
def test_an_app_keeps_its_functions_ready_and_updates_without_killing_them(deployment):
    own_groups = {
        f"function:{each.name}"
        for each in catalog_app().functions
        if each.trigger["type"] != "httpTrigger"
    }
    for stamp in stamps_of(deployment):
        config = stamp.app["properties"]["functionAppConfig"]
        scale = config["scaleAndConcurrency"]
        ready = {each["name"]: each["instanceCount"] for each in scale["alwaysReady"]}
        plan = deployment.resources[stamp.app["properties"]["serverFarmId"]]
        assert {"http"} < ready.keys() <= {"http", *own_groups}
        assert min(ready.values()) >= (2 if plan["properties"]["zoneRedundant"] else 1)
        assert scale["triggers"]["http"]["perInstanceConcurrency"] > 1
        assert config["siteUpdateStrategy"] == {"type": "RollingUpdate"}


def test_further_settings_reach_the_app_and_replace_none_of_the_templates():
    stamp = stamps_of(deployed("everything"))[0]
    assert (stamp.read("retention"), stamp.read("stamp")) == (30 * 24 * 3600, stamp.name)
