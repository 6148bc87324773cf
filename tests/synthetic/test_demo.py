import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from itertools import takewhile

import httpx
import pytest

from tests.servers import HOST
from tests.service import ODDLINK


@contextmanager
def demo(folder, *arguments, **variables):
    """In a process group of its own, so that a service left behind can be found, and ended."""
    process = subprocess.Popen(
        [ODDLINK, "demo", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            yield process
        except BaseException:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            raise
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    assert not [*folder.glob("oddlink*")]


def fact(name, said):
    return re.search(rf"^  {name} +(.+)$", said, re.MULTILINE)[1]


def test_it_explains_the_intrusion_and_serves_until_it_is_stopped(tmp_path):
    with demo(tmp_path, "--port", 0) as process:
        said = "".join(takewhile(lambda line: "until Ctrl-C" not in line, process.stdout))
        assert "The intrusion: incident #" in said, said
        found, truth = said.split("The intrusion: incident #")[1].split("What the simulator's attacker really did")
        true_path = fact("path", truth).split(" -> ")
        assert fact("origin", found) in true_path
        assert true_path[0] in found

        url = re.search(r"^Console +(http://127\.0\.0\.1:\d+)/$", said, re.MULTILINE)[1]
        incident = httpx.get(f"{url}/v1/graphs/default/incidents/{found.split()[0]}", trust_env=False).json()
        assert incident["summary"] == fact("summary", found)
        assert "label" not in httpx.get(f"{url}/v1/graphs/default/alerts", trust_env=False).text
        process.terminate()
        assert process.wait(30) == 0


def test_with_exit_it_stops_after_the_results_and_leaves_an_operators_settings_alone(tmp_path):
    findings = tmp_path / "findings.jsonl"
    with demo(tmp_path, "--exit", "--port", 0, "--users", 20, ODDLINK_FINDINGS_FILE=str(findings)) as process:
        said = process.stdout.read()
        assert process.wait() == 0, said
    assert re.search(r"^Caught [1-6] of 6 attacks$", said, re.MULTILINE)
    assert not findings.exists()


def test_a_port_in_use_is_refused_before_any_work(tmp_path):
    with socket.create_server((HOST, 0)) as taken, demo(tmp_path, "--port", port := taken.getsockname()[1]) as process:
        assert process.stdout.read() == f"oddlink: cannot listen on port {port}: choose another with --port\n"
        assert process.wait() == 2
