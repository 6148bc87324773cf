import asyncio
import base64
import json
import time

import httpx
import jsonschema
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from standardwebhooks import Webhook, WebhookVerificationError

from oddlink.bundle import Bundle
from oddlink.commands import SetVerdict
from oddlink.errors import InputError
from oddlink_service.client import Client
from oddlink_service.delivery.dispatch import outlets_of
from oddlink_service.delivery.findings import OCSF_VERSION, FindingsFile
from oddlink_service.delivery.outlet import Notice
from oddlink_service.settings import Settings
from tests.incidents.alerts import Desk
from tests.incidents.attacks import GRAPH, incident_of, spray
from tests.incidents.receivers import Hook, alertmanager, firing
from tests.servers import RedisServer, wait_until
from tests.service import Service

SECRET = "whsec_" + base64.b64encode(b"the key of these tests' webhook").decode()


def told(hook, source):
    return [event for event in hook.events() if event["data"]["incident"]["origin"] == f"host:{source}"]


def test_every_way_out_outlasts_receivers_that_are_down_and_a_restart(logon_bundle, start, tmp_path):
    findings = tmp_path / "findings.jsonl"
    with Hook() as hook, Hook().listen() as hung, alertmanager(tmp_path) as manager:
        hung.answer = None
        ways = ["--webhook-url", hook.url, "--webhook-url", hung.url, "--webhook-secret", SECRET]
        ways += ["--alertmanager-url", manager.url, "--findings-file", findings, "--public-url", "https://soc.example"]
        with Service("--model", logon_bundle, *ways) as service:
            spray(service, "first", start)
            wait_until(lambda: hung.tried and findings.read_text(), "the file, while the other receivers fail")
            spray(service, "second", start)
            wait_until(lambda: "host:second" in findings.read_text(), "the second finding")
            assert service.metric("oddlink_delivery_stalled_seconds", way="webhook") > 0
            assert service.stop() == 0

            hook.answer = 500
            hook.listen()
            manager.start()
            service.start()
            wait_until(lambda: hook.tried, "a try that is refused")
            hook.answer = 200
            wait_until(lambda: told(hook, "second"), "the webhook")
            incident = incident_of(service, "first")
            (event,) = told(hook, "first")
            assert (event["type"], event["data"]["incident"]) == ("incident.opened", incident)
            assert event["data"]["alerts"][0]["edge"]["source"] == "first"
            headers, body = hook.accepted[0]
            assert headers["webhook-id"] == hook.tried[0][0]["webhook-id"]
            assert Webhook(SECRET).verify(body, headers) == event
            with pytest.raises(WebhookVerificationError):
                Webhook(SECRET).verify(body.replace(b"first", b"other"), headers)

            def fired():
                return {alert["annotations"]["origin"]: alert for alert in firing(manager, "OddlinkIncident")}

            wait_until(lambda: len(fired()) == 2, "Alertmanager")
            assert fired()["host:first"]["annotations"]["summary"] == incident["summary"]
            assert fired()["host:first"]["generatorURL"].startswith("https://soc.example/")

            service.http.put(f"{GRAPH}/incidents/{incident['id']}/verdict", json={"verdict": "benign"})
            wait_until(lambda: list(fired()) == ["host:second"], "the verdict to resolve the alert")
            wait_until(lambda: told(hook, "first")[-1]["type"] == "incident.judged", "the verdict's webhook")
            wait_until(lambda: "Close" in findings.read_text(), "the verdict's finding")
            lines = [json.loads(line) for line in findings.read_text().splitlines()]
            assert [line["activity_name"] for line in lines] == ["Create", "Create", "Close"]

            with Client(service.url) as client:
                client.restore(Bundle.load(logon_bundle), replace=True)
            spray(service, "third", start)
            wait_until(lambda: told(hook, "third"), "an incident whose revision the cursor had passed before a restore")
            assert told(hook, "third")[0]["type"] == "incident.opened"
            assert "s3cret-path" not in service.log


def test_one_of_two_replicas_delivers_and_the_other_takes_over_when_it_is_killed(logon_bundle, start):
    with RedisServer() as redis, Hook().listen() as hook:
        options = ["--model", logon_bundle, "--redis-url", redis.url, "--webhook-url", hook.url]
        options += ["--webhook-secret", SECRET]
        with Service(*options) as holder, Service(*options) as other:
            spray(other, "first", start)
            wait_until(lambda: holder.metric("oddlink_deliveries_total"), "the holder to deliver what the other took")
            assert other.metric("oddlink_deliveries_total") == 0

            hook.answer = 503
            spray(holder, "second", start)
            wait_until(lambda: len(hook.tried) > 1, "a try that is refused")
            holder.kill()
            hook.answer = 200
            wait_until(lambda: told(hook, "second"), "the other replica to take over")
            assert [event["type"] for event in hook.events()] == ["incident.opened"] * 2


def test_a_receiver_keeps_its_cursor_when_the_urls_change_places(logon_bundle, start, tmp_path):
    options = ["--model", logon_bundle, "--data-dir", tmp_path, "--webhook-secret", SECRET]
    with Hook().listen() as ahead, Hook().listen() as behind:
        behind.answer = 503
        with Service(*options, "--webhook-url", ahead.url, "--webhook-url", behind.url) as service:
            spray(service, "first", start)
            wait_until(lambda: told(ahead, "first") and behind.tried, "one delivery and one refusal")
            assert service.stop() == 0
        behind.answer = 200
        with Service(*options, "--webhook-url", behind.url, "--webhook-url", ahead.url):
            wait_until(lambda: told(behind, "first"), "what the second receiver had missed")


def test_an_incident_whose_revision_was_used_before_a_restore_is_still_found():
    restored = Desk()
    restored.edge("old", "a", arrived=100.0)
    restored.edge("new", "b", arrived=300.0)
    assert [incident.origin for incident in restored.book.revised(revision=50, at=200.0, limit=10)] == ["new"]


def test_findings_fit_the_ocsf_schema_and_stay_one_to_a_line(tmp_path):
    desk, path = Desk(), tmp_path / "findings.jsonl"
    desk.logon("ann\n\u2028", "a", "b", 0, arrived=time.time())
    desk.logon("root", "b", "c", 9, arrived=time.time())
    desk.edge("x", "y", arrived=time.time())
    notices = [
        Notice("default", "opened", "https://soc.example/", desk.book.incident(1), desk.book.alerts().items[:2]),
        Notice("default", "judged", None, desk.book.set_verdict(SetVerdict(2, "benign", 5.0)), [desk.book.alert(2)]),
    ]
    path.write_text('{"cut short')
    asyncio.run(FindingsFile(path).send(notices))
    findings = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=OCSF_VERSION)).get_class_schema("detection_finding")
    for finding in findings:
        jsonschema.Draft202012Validator(schema).validate(finding)
    assert [(finding["type_uid"], finding["status"]) for finding in findings] == [
        (200401, "New"),
        (200403, "Suppressed"),
    ]
    assert findings[0]["finding_info"]["attacks"][0]["technique"]["uid"] == "T1021"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"webhook_url": ("http://127.0.0.1/hook",)}, "needs --webhook-secret"),
        ({"webhook_url": ("http://127.0.0.1/hook",), "webhook_secret": "whsec_!!"}, "base64"),
        ({"alertmanager_url": ("localhost:9093",)}, "http:// or https://"),
    ],
)
def test_a_way_out_that_cannot_work_is_refused_at_the_start(options, cause):
    with pytest.raises(InputError, match=cause):
        outlets_of(Settings(**options), httpx.AsyncClient())


def test_a_findings_file_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        FindingsFile(tmp_path / "absent" / "findings.jsonl")
