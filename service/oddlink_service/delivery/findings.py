"""A JSON Lines file of OCSF Detection Findings, for a shipper to pick up."""

import asyncio
import json
import os
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from oddlink.alerting.mutes import bare
from oddlink.alerting.result import Alert
from oddlink.errors import InputError
from oddlink.events.batch import HOST_PREFIX
from oddlink_service.delivery.outlet import DeliveryError, Notice, Outlet

OCSF_VERSION = "1.3.0"
_CLASS = 2004
_ACTIVITIES = {"opened": (1, "Create"), "updated": (2, "Update"), "judged": (3, "Close"), "merged": (3, "Close")}
_STATUSES = {None: (1, "New"), "benign": (3, "Suppressed"), "malicious": (4, "Resolved")}
_TECHNIQUES = {
    "lateral-movement": ("T1021", "Remote Services"),
    "spraying": ("T1110.003", "Password Spraying"),
    "brute-force": ("T1110", "Brute Force"),
    "scan": ("T1018", "Remote System Discovery"),
    "account-misuse": ("T1078", "Valid Accounts"),
    "flood": ("T1498", "Network Denial of Service"),
}
"""Of MITRE ATT&CK. An incident that fits one is High, and any other Medium."""
_PRODUCT = {"name": "oddlink", "vendor_name": "oddlink", "version": version("oddlink")}


class FindingsFile(Outlet):
    """The file is opened anew for each write, so it can be rotated by renaming it."""

    key = "findings"

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser()
        self._writing = threading.Lock()
        try:
            self._append(b"")
        except DeliveryError as error:
            raise InputError(f"--findings-file: {error}") from error

    async def send(self, notices: list[Notice]) -> None:
        # As ASCII, so that no character of a name can pass for the end of a line.
        lines = "".join(json.dumps(finding_of(notice), separators=(",", ":")) + "\n" for notice in notices)
        await asyncio.to_thread(self._append, lines.encode())

    def _append(self, lines: bytes) -> None:
        try:
            with self._writing, open(self._path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o640)) as file:
                # A write that was cut short must not spoil the next line too.
                torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write(b"\n" * torn + lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise DeliveryError(f"cannot write {self._path}: {error.strerror or error}") from error


def finding_of(notice: Notice) -> dict[str, Any]:
    incident = notice.incident
    activity, activity_name = _ACTIVITIES[notice.change]
    status, status_name = (3, "Suppressed") if notice.change == "merged" else _STATUSES[incident.verdict]
    technique = _TECHNIQUES.get(incident.pattern)
    about: dict[str, Any] = {
        "uid": f"{notice.graph}/{incident.id}",
        "title": incident.summary,
        "types": [incident.pattern],
        "analytic": {"name": "oddlink", "type_id": 2, "type": "Behavioral"},
        "first_seen_time": _milliseconds(incident.first),
        "last_seen_time": _milliseconds(incident.last),
    }
    if technique:
        about["attacks"] = [{"technique": {"uid": technique[0], "name": technique[1]}}]
    if notice.url:
        about["src_url"] = notice.url
    ours = ("origin", "path", "neighbors", "score", "kind", "state", "merged_into", "verdict", "revision")
    return {
        "category_uid": 2,
        "category_name": "Findings",
        "class_uid": _CLASS,
        "class_name": "Detection Finding",
        "activity_id": activity,
        "activity_name": activity_name,
        "type_uid": _CLASS * 100 + activity,
        "time": _milliseconds(incident.revised_at),
        "start_time": _milliseconds(incident.first),
        "end_time": _milliseconds(incident.last),
        "severity_id": 4 if technique else 3,
        "severity": "High" if technique else "Medium",
        "status_id": status,
        "status": status_name,
        "message": incident.summary,
        "count": incident.alert_count,
        "metadata": {"version": OCSF_VERSION, "product": _PRODUCT, "uid": f"{about['uid']}/{incident.revision}"},
        "finding_info": about,
        "resources": [{"uid": node, "name": bare(node)} for node in incident.path],
        "evidences": [_evidence_of(alert) for alert in notice.alerts],
        "unmapped": {"graph": notice.graph, **{name: msgspec.to_builtins(getattr(incident, name)) for name in ours}},
    }


def _evidence_of(alert: Alert) -> dict[str, Any]:
    evidence: dict[str, Any] = {"data": {"alert": alert.id, "score": alert.score, "event": alert.edge}}
    for field, node in (("src_endpoint", alert.source), ("dst_endpoint", alert.target)):
        if node.startswith(HOST_PREFIX):
            evidence[field] = {"name": bare(node)}
    if alert.account is not None:
        evidence["user"] = {"name": bare(alert.account)}
    return evidence


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
