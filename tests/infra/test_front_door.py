"""The ways in: one address for everyone, and one for each stamp."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from stampline.core.backend import Timings
from stampline.operations.console import CONSOLE_ROUTE
from stampline.operations.routes import OPERATOR_ROUTES
from stampline.web.health import HEALTH_ROUTES
from tests.infra.claims import PRODUCTION, claim, deploy, deployed
from tests.infra.documented import assigned_by_azure
from tests.infra.stamps import stamps_of
from tests.support.server import ITEMS, catalog_app

pytestmark = pytest.mark.infra

TRANSFORMS = {"UrlDecode": unquote, "Lowercase": str.lower}


def path_of(route):
    return "/" + f"{catalog_app().extensions['http']['routePrefix']}/{route.template}".lstrip("/")


class Address:
    def __init__(self, deployment, url):
        hosts = {
            assigned_by_azure(each)["hostName"]: each for each in deployment.of("/afdEndpoints")
        }
        endpoint = hosts[urlsplit(url).hostname]
        (route,) = deployment.of("/routes", endpoint)
        group = deployment.resources[route["properties"]["originGroup"]["id"]]
        origins = [each["properties"] for each in deployment.of("/origins", group)]
        bindings = [each["properties"]["parameters"] for each in deployment.of("/securityPolicies")]
        (policy,) = [
            deployment.resources[each["wafPolicy"]["id"]]
            for each in bindings
            if {"id": endpoint["id"]} in each["associations"][0]["domains"]
        ]
        self.url = url
        self.route = route["properties"]
        self.probe = group["properties"]["healthProbeSettings"]
        self.hosts = {each["hostName"] for each in origins if each["enabledState"] == "Enabled"}
        self.firewall = policy["properties"]

    def verdict(self, path, a_minute=1):
        """What the custom rules do with a request. The managed rules inspect what they leave."""
        assert self.firewall["policySettings"]["mode"] == "Prevention"
        for rule in sorted(
            self.firewall["customRules"]["rules"], key=lambda rule: rule["priority"]
        ):
            matches = all(self._matches(each, path) for each in rule["matchConditions"])
            if matches and a_minute > rule.get("rateLimitThreshold", 0):
                return rule["action"]
        return "Inspect" if self.firewall["managedRules"]["managedRuleSets"] else "Allow"

    def _matches(self, condition, path):
        if condition["matchVariable"] == "RequestHeader":
            return (condition["selector"], condition["matchValue"]) == ("Host", ["0"])
        uri = f"{self.url}:443{path}"
        for transform in condition["transforms"]:
            uri = TRANSFORMS[transform](uri)
        return any(re.search(pattern, uri) for pattern in condition["matchValue"])


def host_of(stamp):
    return assigned_by_azure(stamp.app)["defaultHostName"]


@claim(
    ('"x-azure-fdid"', '"x-forwarded-host"'),
    ("'Allow', 'Deny')]", "'Allow', 'Allow')]"),
    ('"scmIpSecurityRestrictionsUseMain": false', '"scmIpSecurityRestrictionsUseMain": true'),
    on=PRODUCTION,
)
def test_an_app_admits_only_this_front_door_and_can_still_be_published(deployment):
    id = assigned_by_azure(deployment.one("/profiles"))["frontDoorId"]
    for stamp in stamps_of(deployment):
        (rule,) = stamp.site["ipSecurityRestrictions"]
        assert (rule["action"], rule["ipAddress"]) == ("Allow", "AzureFrontDoor.Backend")
        assert rule["headers"] == {"x-azure-fdid": [id]}
        assert stamp.site["ipSecurityRestrictionsDefaultAction"] == "Deny"
        assert stamp.site["scmIpSecurityRestrictionsUseMain"] is False
        assert stamp.site["scmIpSecurityRestrictionsDefaultAction"] == "Allow"


@claim(
    ("/healthservice/health/stamp", "/healthservice/health/liveness"),
    (".retired, 'Disabled'", ".retired, 'Enabled'"),
    on=PRODUCTION,
)
def test_the_public_address_leads_to_every_working_stamp_and_probes_its_health(deployment):
    public = Address(deployment, deployment.outputs["url"])
    (health,) = [route for route in HEALTH_ROUTES if route.name == "stamp_health"]
    assert public.hosts == {host_of(stamp) for stamp in stamps_of(deployment)}
    assert public.probe["probePath"] == path_of(health)
    assert public.probe["probeRequestType"] in health.methods
    assert "cacheConfiguration" not in public.route


@claim(
    ("parameters('probed')", "true()"),
    ("stampUrls.value[copyIndex()]", "stampUrls.value[0]"),
    ('"originResponseTimeoutSeconds": 150', '"originResponseTimeoutSeconds": 60'),
    ('"linkToDefaultDomain"', '"cacheConfiguration": {}, "linkToDefaultDomain"'),
    on=PRODUCTION,
)
def test_a_stamps_address_reaches_it_alone_even_drained_and_waits_for_a_probe(deployment):
    timeout = deployment.one("/profiles")["properties"]["originResponseTimeoutSeconds"]
    assert 3 * Timings.probe_deadline + Timings.accept_deadline < timeout <= 240
    for stamp in stamps_of(deployment):
        own = Address(deployment, stamp.url)
        assert (own.hosts, own.probe) == ({host_of(stamp)}, None)
        assert "cacheConfiguration" not in own.route


@claim(
    ('"value": "Block"', '"value": "Allow"'),
    ('"value": "Allow"', '"value": "Block"'),
    ('"Lowercase"', '"UrlDecode"'),
    ('"rateLimitThreshold": 100000', '"rateLimitThreshold": 6000'),
    on=PRODUCTION,
)
def test_operators_routes_are_blocked_in_public_and_uninspected_at_a_stamp(deployment):
    paths = [path_of(route) for route in (*OPERATOR_ROUTES, CONSOLE_ROUTE)]
    paths += ["/OPS/stats", "/%6Fps/stats", "//ops/stats"]
    public = Address(deployment, deployment.outputs["url"])
    assert {public.verdict(path) for path in paths} == {"Block"}
    for stamp in stamps_of(deployment):
        # As from `verify --load`, with 8 requests in flight that take 10 ms each.
        own = Address(deployment, stamp.url)
        assert {own.verdict(path, a_minute=8 * 100 * 60) for path in paths} == {"Allow"}


@claim(
    ("[parameters('requestsPerMinute')]\",\n", '[1000000]",\n'),
    ("^(https?://[^/]+)?/+", "/"),
    ("(admin|runtime)", "(runtime)"),
    on=PRODUCTION,
)
def test_other_requests_are_inspected_and_limited_at_every_address(deployment):
    for url in [deployment.outputs["url"], *(stamp.url for stamp in stamps_of(deployment))]:
        address = Address(deployment, url)
        for path in [ITEMS, f"{ITEMS}?from=/ops/", "/teams/ops/1", "/opsgenie"]:
            assert (address.verdict(path), address.verdict(path, 6001)) == ("Inspect", "Block")
        for path in ["/admin/host/status", f"/ops/..{ITEMS}", "/x/../ops/stats"]:
            assert address.verdict(path) == "Block"


def test_a_retired_stamps_address_keeps_its_firewall():
    before = deployed("production")
    *staying, last = before.parameters["stamps"]
    after = deploy("production", stamps=[*staying, last | {"retired": True}])
    # A deployment leaves alone what it no longer declares.
    after.resources = before.resources | after.resources
    assert Address(after, before.outputs["stamps"][-1]["url"]).verdict(ITEMS) == "Inspect"
