"""Schemathesis on the service's own OpenAPI document. ODDLINK_TEST_EXAMPLES sets how long it searches."""

import os
import subprocess

from tests.service import ODDLINK

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_request_gives_a_server_error_a_hang_or_an_undocumented_reply(service, graph, edges, tmp_path):
    service.http.post(f"{graph}/edges", json=edges).raise_for_status()
    # With the path's graph fixed to one that has nodes, alerts and incidents, requests get past the 404.
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.graph" = "{graph.rpartition("/")[2]}"\n')
    examples = os.environ.get("ODDLINK_TEST_EXAMPLES")
    options = {
        "--checks": CHECKS,
        "--phases": "examples,coverage,fuzzing" if examples else "examples,fuzzing",
        "--max-examples": examples or "3",
        "--seed": "0",
        "--request-timeout": "20",
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--exclude-operation-id": "delete",
    }
    command = [ODDLINK.with_name("schemathesis"), "run", f"{service.url}/openapi.json", *sum(options.items(), ())]
    before = service.metric("oddlink_requests_total", status="200")
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(ended.stdout[-8000:], ended.stderr[-2000:])
    assert ended.returncode == 0
    assert service.metric("oddlink_requests_total", status="200") > before + 20
    assert '"traceback"' not in service.log
