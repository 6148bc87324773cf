"""AWS CloudTrail: console sign-ins, and roles assumed."""

import re

from oddlink.events.logs.fields import Record, first, part, text
from oddlink.events.logs.logon import Context, Format, Logon, Reading

_SIGN_INS = frozenset(("ConsoleLogin", "UserAuthentication", "CredentialVerification", "SwitchRole", "Federate"))
_ASSUMED = frozenset(("AssumeRole", "AssumeRoleWithSAML", "AssumeRoleWithWebIdentity", "AssumeRoot"))
_TOKENS = frozenset(("GetSessionToken", "GetFederationToken"))
_AUTH = {"AssumeRoleWithSAML": "saml", "AssumeRoleWithWebIdentity": "oidc"}
_NO_NAME = ("HIDDEN_DUE_TO_SECURITY_REASONS", "AWS Internal")
_ARN = re.compile(r"arn:[\w-]+:(?:iam|sts)::(\d*):([\w-]+)(?:/(.*))?")
_DENIED_ROLE = re.compile(r"on resource: (arn:\S+)")


def identity_of_arn(arn: str) -> tuple[str, str]:
    """A name, and the AWS account as its domain. A session is its role, unless it is named for a person."""
    found = _ARN.fullmatch(arn)
    if not found:
        return arn, ""
    account, kind, path = found.groups("")
    *above, last = path.split("/")
    return above[0] if kind == "assumed-role" and above and "@" not in last else last or kind, account


def _is_event(record: Record, context: Context) -> bool:
    return "eventName" in record and ("eventSource" in record or "userIdentity" in record)


def _read_event(record: Record, context: Context) -> Reading:
    name = text(record["eventName"])
    if not (name in _SIGN_INS or name in _ASSUMED or name in _TOKENS):
        return "a CloudTrail call that is no sign-in and assumes no role"
    stated = text(part(record, "responseElements").get(name) or part(record, "serviceEventDetails").get(name))
    failed = stated == "Failure" or bool(first(record, "errorCode", "errorMessage"))
    if name == "CredentialVerification" and not failed:
        return "one step of a sign-in, which UserAuthentication reports"
    names, address = context.names, text(record.get("sourceIPAddress"))
    return Logon(
        context.time(record.get("eventTime")),
        names.user(*_identity(record), "", True),
        "" if address in _NO_NAME else names.service(address),
        names.service(_role(record) or text(record.get("eventSource"))),
        failed,
        text(record.get("eventID")),
        {"auth": _AUTH.get(name, ""), "logon_type": "interactive" if name in _SIGN_INS else "role"},
    )


def _identity(record: Record) -> tuple[str, str]:
    identity = part(record, "userIdentity")
    if arn := text(identity.get("arn")):
        return identity_of_arn(arn)
    name = text(
        identity.get("userName")
        or part(record, "additionalEventData").get("UserName")
        or identity.get("invokedBy")
        or part(identity, "onBehalfOf").get("userId")
        or identity.get("principalId")
    )
    return "" if name in _NO_NAME else name, text(identity.get("accountId"))


def _role(record: Record) -> str:
    """As `account:role/name`. A denied call has no parameters, and names the role only in its message."""
    denied = _DENIED_ROLE.search(text(record.get("errorMessage")))
    arn = text(part(record, "requestParameters").get("roleArn") or part(record, "additionalEventData").get("SwitchTo"))
    arn = arn or (denied[1] if denied else "")
    found = _ARN.fullmatch(arn)
    return f"{found[1]}:role/{(found[3] or '').rpartition('/')[2]}" if found else arn


FORMAT = Format(_is_event, _read_event)
