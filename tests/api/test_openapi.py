"""Schemathesis on the service's own OpenAPI document. ODDLINK_TEST_EXAMPLES sets how long it searches."""

import os
import subprocess

from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from oddlink_service.client import Client
from tests.service import ODDLINK

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_request_gives_a_server_error_a_hang_or_an_undocumented_reply(service, graph, edges, tmp_path):
    service.http.post(f"{graph}/edges", json=edges).raise_for_status()
    with Client(service.url, graph="plant", kind="series") as client:
        client.roll_out(train(metrics(800, 4, day=100)))
    # With the path's names fixed to a graph that has incidents and a set that has a model, requests get past the 404.
    names = f'"path.graph" = "{graph.rpartition("/")[2]}"\n"path.name" = "plant"\n'
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{names}")
    examples = os.environ.get("ODDLINK_TEST_EXAMPLES")
    options = {
        "--checks": CHECKS,
        "--phases": "examples,coverage,fuzzing" if examples else "examples,fuzzing",
        "--max-examples": examples or "3",
        "--seed": "0",
        "--request-timeout": "20",
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--exclude-operation-id-regex": "^(delete|delete_of_series|post_refit)$",
    }
    command = [ODDLINK.with_name("schemathesis"), "run", f"{service.url}/openapi.json", *sum(options.items(), ())]
    before = service.metric("oddlink_requests_total", status="200")
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(ended.stdout[-8000:], ended.stderr[-2000:])
    assert ended.returncode == 0
    assert service.metric("oddlink_requests_total", status="200") > before + 20
    assert '"traceback"' not in service.log
    deletions = service.metric("oddlink_requests_total", route="/v1/series/{name}", status="204")
    assert service.http.delete("/v1/series/plant").status_code == 204
    assert service.metric("oddlink_requests_total", route="/v1/series/{name}", status="204") == deletions + 1
