"""A stand-in for a Service Bus namespace that the unmodified SDK can talk to."""

import base64
import json
from dataclasses import asdict

import httpx

from stampline.core.topology import QUEUES
from tests.support.node import NodeProcess

KEY = "not-a-real-key"

_REQUESTS = {"send", "settle", "manage", "attach", "token"}
_CONDITIONS = {"on", "every", "times", "message_id"}
_EFFECTS = {"delay_ms", "error", "drop_after_store", "hang"}


def connection_string(port):
    return (
        f"Endpoint=sb://127.0.0.1:{port};SharedAccessKeyName=tests;"
        f"SharedAccessKey={KEY};UseDevelopmentEmulator=true"
    )


class ServiceBusServer:
    def __init__(self, queues=QUEUES, *, detect_duplicates=()):
        """`detect_duplicates` names the queues and topics that drop a message id seen before."""
        declaration = {
            "queues": [
                {**asdict(queue), "path": queue.path, "rules": getattr(queue, "rules", [{}])}
                for queue in queues
            ],
            "detect_duplicates": list(detect_duplicates),
        }
        self._node = NodeProcess(
            "service_bus/main.js", json.dumps(declaration), ready=r"amqp (\d+) control (\d+) ready"
        )
        amqp_port, control_port = self._node.ready.groups()
        self._control = httpx.Client(
            base_url=f"http://127.0.0.1:{control_port}", trust_env=False, timeout=60
        )
        self.connection_string = connection_string(amqp_port)

    def close(self):
        self._control.close()
        self._node.close()

    def inject(self, *rules):
        """Replaces the faults. A rule is a dict of conditions and one effect.

        on: "send" (the default), "settle", "manage" (peek and renew), "attach" or "token"
        every: fires on every nth such request
        times: fires at most this often
        message_id: counts only the sends that hold this message

        delay_ms: serves the request late
        error: refuses it with an AMQP condition, such as "server-busy"
        drop_after_store: serves it, and drops the connection instead of answering
        hang: neither serves nor answers it
        """
        for rule in rules:
            effects = rule.keys() - _CONDITIONS
            if len(effects) != 1 or effects - _EFFECTS or rule.get("on", "send") not in _REQUESTS:
                raise ValueError(f"{rule} needs a known request and exactly one effect")
        self._ask("inject", rules)

    def drop_connections(self):
        self._ask("drop")

    def stats(self):
        """Counts since the start, apart from `open_connections`.

        The others are peak_connections, total_connections, transfers (sends that arrived),
        messages (those accepted) and faults_fired.
        """
        return self._ask("stats")

    def count(self, path):
        return self._ask("count", path)

    def bodies(self, path):
        """Of every message now at a queue's, subscription's or dead-letter queue's path."""
        bodies = self._ask("bodies", path)
        if bodies is None:
            raise KeyError(f"{path} was not declared")
        return [base64.b64decode(body) for body in bodies]

    def _ask(self, command, argument=()):
        return self._control.post(command, json=argument).raise_for_status().json()
