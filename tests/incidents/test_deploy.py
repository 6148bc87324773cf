"""The compose deployment, as far as it runs without a Docker engine: its own files, given to native servers."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from tests.incidents.attacks import incident_of, spray
from tests.incidents.receivers import DEPLOY, Monitor, alertmanager, firing
from tests.servers import HOST, RedisServer, wait_until
from tests.service import Service

ROOT = DEPLOY.parent
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
RULES = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]


def first_run(folder):
    subprocess.run([sys.executable, DEPLOY / "first_run.py", folder], check=True, capture_output=True)
    return {str(path.relative_to(folder)): path.read_text().strip() for path in folder.glob("*/*")}


def with_local(text, replacements):
    for theirs, ours in replacements.items():
        assert theirs in text
        text = text.replace(theirs, str(ours))
    return text


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, logon_bundle):
    """Only addresses, paths and intervals differ from the containers'."""
    folder = tmp_path_factory.mktemp("deployment")
    secrets = first_run(folder / "secrets")
    redis_conf = with_local((DEPLOY / "redis/redis.conf").read_text(), {"/secrets": folder / "secrets/redis"})
    (folder / "redis.conf").write_text(redis_conf)
    redis = RedisServer(include=folder / "redis.conf")
    redis.password = secrets["redis/password"]
    url = with_local(secrets["oddlink/redis-url"], {"redis:6379": f"{HOST}:{redis.port}"})
    (folder / "secrets/oddlink/redis-url").write_text(url)
    with redis, alertmanager(folder) as manager:
        manager.start()
        local = {"/secrets": folder / "secrets/oddlink", "alertmanager:9093": manager.address}
        env = json.loads(
            with_local(json.dumps(COMPOSE["oddlink"]["environment"]), local | {"${ODDLINK_PORT:-8000}": 80})
        )
        with Service("--model", logon_bundle, env=env) as service:
            service.http.headers["Authorization"] = f"Bearer {secrets['oddlink/admin-token']}"
            local |= {"/secrets": folder / "secrets/prometheus", "oddlink:8000": f"{HOST}:{service.port}"}
            local |= {"rules.yml": DEPLOY / "prometheus/rules.yml", "15s": "500ms"}
            (folder / "prometheus.yml").write_text(
                with_local((DEPLOY / "prometheus/prometheus.yml").read_text(), local)
            )
            arguments = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/prometheus"]
            with Monitor(folder, ["prometheus"], *arguments, "--web.cors.origin=^$") as prometheus:
                prometheus.start()
                yield SimpleNamespace(service=service, redis=redis, manager=manager, prometheus=prometheus)


def test_an_attack_fires_in_alertmanager_through_prometheus_and_directly(deployment, start):
    assert not firing(deployment.manager, "OddlinkNewIncident")
    spray(deployment.service, "intruder", start)
    (ruled,) = wait_until(lambda: firing(deployment.manager, "OddlinkNewIncident"), "the rule to fire", 60)
    (direct,) = wait_until(lambda: firing(deployment.manager, "OddlinkIncident"), "the incident")
    assert ruled["labels"]["graph"] == "default"
    assert ruled["status"]["inhibitedBy"] == [direct["fingerprint"]]
    assert direct["annotations"]["summary"] == incident_of(deployment.service, "intruder")["summary"]
    assert direct["receivers"] == [{"name": "analysts"}]


def test_the_service_has_every_metric_that_the_rules_and_the_dashboard_use(deployment, start):
    spray(deployment.service, "intruder", start)
    deployment.service.http.post("/v1/graphs/default/edges", json={"u": "only one end"})
    panels = json.loads((DEPLOY / "grafana/provisioning/dashboards/oddlink.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]] + [rule["expr"] for rule in RULES]
    used = set(re.findall(r"oddlink_\w+", " ".join(queries)))

    def missing():
        return used - set(deployment.prometheus.get("/api/v1/label/__name__/values").json()["data"])

    try:
        wait_until(lambda: not missing(), "a scrape")
    finally:
        assert not missing()
    for query in queries:
        query = query.replace("$graph", ".*").replace("$__rate_interval", "1m")
        assert deployment.prometheus.get("/api/v1/query", query=query).json()["status"] == "success"


def test_redis_is_durable_and_nothing_answers_without_its_secret(deployment):
    for name, value in {"appendonly": "yes", "appendfsync": "always", "requirepass": deployment.redis.password}.items():
        assert deployment.redis.call("CONFIG", "GET", name)[1].decode() == value
    assert deployment.service.http.get("/metrics", headers={"Authorization": ""}).status_code == 401


def test_every_rule_passes_its_promtool_test_and_has_its_place_in_the_manual():
    run = subprocess.run(["promtool", "test", "rules", DEPLOY / "prometheus/rules_test.yml"], capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr
    for rule in RULES:
        assert f"- alertname: {rule['alert']}\n" in (DEPLOY / "prometheus/rules_test.yml").read_text()
        assert f"`{rule['alert']}`" in (ROOT / "docs/operations.md").read_text()


def test_secrets_differ_between_deployments_and_stay_within_one(tmp_path):
    first = first_run(tmp_path / "one")
    assert set(first.values()).isdisjoint(first_run(tmp_path / "two").values())
    assert first_run(tmp_path / "one") == first
    (tmp_path / "one/redis/password").unlink()
    changed = {name for name, secret in first_run(tmp_path / "one").items() if secret != first[name]}
    assert changed == {"redis/password", "redis/password.conf", "oddlink/redis-url"}
    for name, service in COMPOSE.items():
        for path in re.findall(r"(?<=[\" ]/secrets/)[\w.-]+", json.dumps(service)):
            assert f"{'oddlink' if name == 'demo' else name}/{path}" in first


def test_only_loopback_is_published_and_neither_redis_nor_alertmanager():
    published = {name: service["ports"] for name, service in COMPOSE.items() if "ports" in service}
    assert set(published) == {"oddlink", "prometheus", "grafana"}
    assert all(port.startswith("127.0.0.1:") for ports in published.values() for port in ports)


def test_the_health_check_of_the_image_follows_the_service(deployment):
    check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1])

    def status(port):
        env = os.environ | {"ODDLINK_PORT": str(port)}
        return subprocess.run([sys.executable, *check[1:]], env=env, capture_output=True).returncode

    assert status(deployment.service.port) == 0
    assert status(deployment.manager.address.partition(":")[2]) == 1


def test_compose_accepts_the_file():
    """Debian has Compose 1, which knows all of the file but the project's name."""
    text = with_local((ROOT / "docker-compose.yml").read_text(), {"\nname: oddlink\n": "\n"})
    command = ["docker-compose", "--file", "-", "--profile", "demo", "config", "--services"]
    run = subprocess.run(command, input=text, cwd=ROOT, capture_output=True, text=True)
    assert set(run.stdout.split()) == set(COMPOSE), run.stderr
