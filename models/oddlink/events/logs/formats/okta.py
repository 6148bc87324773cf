"""Okta's System Log."""

from oddlink.events.logs.fields import Record, first, part, text
from oddlink.events.logs.logon import Context, Format, Logon, Reading, auth

_SIGN_INS = (
    "user.session.start",
    "user.session.access_admin_app",
    "user.authentication.sso",
    "user.authentication.auth",  # also auth_via_mfa, auth_via_IDP, auth_via_AD_agent and the like
    "user.authentication.verify",
)
_FAILED = {"SUCCESS": False, "ALLOW": False, "FAILURE": True, "DENY": True}


def _is_event(record: Record, context: Context) -> bool:
    return "eventType" in record and ("actor" in record or "published" in record)


def _read_event(record: Record, context: Context) -> Reading:
    kind, result = text(record["eventType"]), text(part(record, "outcome").get("result")).upper()
    if not kind.startswith(_SIGN_INS):
        return f"Okta event {kind[:60]} is not a sign-in"
    if result and result not in _FAILED:
        return f"an Okta sign-in that is not decided: {result[:20]}"
    listed = record.get("target")
    targets = (
        {text(each.get("type")): each for each in listed[::-1] if type(each) is dict} if type(listed) is list else {}
    )
    actor, app, names = part(record, "actor"), part(targets, "AppInstance"), context.names
    if actor.get("type") == "SystemPrincipal":  # Okta itself acts for a person who comes from another provider
        actor = part(targets, "User") or part(targets, "AppUser") or actor
    method = part(app, "detailEntry").get("signOnModeType") or part(record, "authenticationContext").get(
        "credentialType"
    )
    return Logon(
        context.time(record.get("published")),
        names.user(text(actor.get("alternateId")), "", "", True),
        names.host(text(part(record, "client").get("ipAddress"))),
        names.service(text(app.get("alternateId"))) or names.service(text(first(app, "displayName", "id"))),
        _FAILED.get(result),
        text(record.get("uuid")),
        {"auth": "mfa" if kind.endswith("_mfa") else auth(text(method)), "logon_type": "sso" if app else "interactive"},
    )


FORMAT = Format(_is_event, _read_event)
