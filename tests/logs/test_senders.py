"""Real senders, a real service and a real Alertmanager, all on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource

from tests.incidents.receivers import firing
from tests.logs import written
from tests.logs.conftest import HISTORY
from tests.servers import wait_until

SYSLOG_NG = Path(__file__).parents[2] / "deploy" / "shippers" / "syslog-ng.conf"
OWN_FILES = ("persist-file", "pidfile", "control")


def accepted(service, graph):
    return service.http.get(f"/v1/graphs/{graph}").json().get("edges")


def spray(start):
    return [written.Made(n, start + n / 4, f"user{n % 60}", "203.0.113.66", "srv3", True) for n in range(240)]


def test_syslog_ng_delivers_a_password_spray_and_alertmanager_gets_the_incident(log_service, log_receiver, tmp_path):
    attack = spray(written.START + HISTORY * 10 + 60)
    lines = [
        *map(written.sshd, attack),
        f"{attack[-1].stamp} srv3 sshd[1]: Connection closed",
        f"{attack[-1].stamp} srv3 cron[1]: x",
    ]
    (tmp_path / "auth.log").write_text(written.lines(lines))
    source = f'source s_src {{ file("{tmp_path}/auth.log" keep-hostname(yes) follow-freq(0.1)); }};'
    (tmp_path / "conf").write_text(f'@version: 3.38\n{source}\n@include "{SYSLOG_NG}"\n')
    program = shutil.which("syslog-ng", path=os.environ["PATH"] + ":/usr/sbin")
    assert program, "syslog-ng is not installed"
    command = [program, "-F", "--no-caps", "-f", "conf", *(f"--{file}={tmp_path}/{file}" for file in OWN_FILES)]
    env = {"ODDLINK_URL": log_service.url, "ODDLINK_TOKEN": "for-every-graph"}
    due = accepted(log_service, "default") + len(attack)
    with subprocess.Popen(command, cwd=tmp_path, env=env) as sender:
        try:
            wait_until(lambda: sender.poll() is not None or accepted(log_service, "default") == due, "the logons")
            assert sender.poll() is None
        finally:
            sender.kill()

    def received():
        return [alert for alert in firing(log_receiver, "OddlinkIncident") if "203.0.113.66" in str(alert)]

    wait_until(received, "the incident in Alertmanager")
    assert received()[0]["labels"]["graph"] == "default"


def test_opentelemetrys_exporter_delivers_logons_in_bodies_and_in_attributes(log_service, log_receiver):
    provider = LoggerProvider(Resource({"host.name": "bastion"}), shutdown_on_exit=False)
    url = f"{log_service.url}/v1/graphs/exported/v1/logs"
    provider.add_log_record_processor(
        BatchLogRecordProcessor(OTLPLogExporter(url, headers=log_service.headers, compression=Compression.Gzip))
    )
    logger, logons = provider.get_logger("tests"), written.made(5)
    logger.emit(body=written.winlogbeat(logons[0]))
    logger.emit(body=written.as_line(written.okta(logons[1])))
    logger.emit(body=written.sshd(logons[2]))
    logger.emit(body=written.sshd_message(logons[3]), timestamp=round(logons[3].t * 1e9))
    logger.emit(body="a logon", attributes=written.normalised(logons[4]))
    logger.emit(body="started")
    provider.shutdown()
    feed = log_service.http.get("/v1/graphs/exported/feed").json()
    assert feed["logons"] == {"windows": 1, "okta": 1, "sshd": 2, "normalised": 1}
    assert (len(feed["ignored"]), feed["rejected"]) == (1, [])
    assert accepted(log_service, "exported") == 5
    assert log_service.http.get("/v1/graphs/exported/nodes/host:bastion").status_code == 200
