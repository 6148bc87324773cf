"""The formats. A record belongs to the first that knows it."""

from oddlink.errors import InputError
from oddlink.events.logs.formats import (
    cloudtrail,
    ecs,
    entra,
    lanl,
    mapped,
    normalised,
    ocsf,
    okta,
    sshd,
    windows,
    zeek,
)
from oddlink.events.logs.logon import Format

FORMATS: dict[str, Format] = {
    "mapped": mapped.FORMAT,
    "normalised": normalised.FORMAT,
    "ocsf": ocsf.FORMAT,
    "windows": windows.FORMAT,
    "ecs": ecs.FORMAT,
    "okta": okta.FORMAT,
    "entra": entra.FORMAT,
    "cloudtrail": cloudtrail.FORMAT,
    "zeek": zeek.FORMAT,
    "sshd": sshd.FORMAT,
    "lanl": lanl.FORMAT,
}


def formats_named(name: str | None) -> dict[str, Format]:
    """That one format, or all of them."""
    name = (name or "auto").strip().lower().replace("normalized", "normalised")
    if name == "auto":
        return FORMATS
    if name not in FORMATS:
        raise InputError(f"there is no format {name[:40]!r}: choose from {', '.join(sorted(FORMATS))}")
    return {name: FORMATS[name]}
