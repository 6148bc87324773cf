"""Names of graphs, which go into paths, store keys and metric labels as they are, and names of hosts."""

import ipaddress
import re

from oddlink.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_GRAPH = "default"
GRAPH_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def check_graph_name(name: str) -> str:
    if not GRAPH_NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot name a graph: use up to 64 letters, digits, `_`, `.` and `-`, "
            "starting with a letter or a digit"
        )
    return name


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
