"""Microsoft Entra sign-ins: from diagnostic settings, from the Graph API, and from Log Analytics."""

from oddlink.events.logs.fields import Record, first, part, text
from oddlink.events.logs.logon import Context, Format, Logon, Reading

_MARKS = frozenset(("userPrincipalName", "UserPrincipalName", "servicePrincipalName", "ServicePrincipalName"))
_INTERRUPTS = frozenset(("50072", "50074", "50076", "50079", "50125", "50140", "50158"))
"""The password was right, and more was asked: a second factor, its set-up, or whether to stay signed in.

That is no wrong guess. It is scored all the same, since it is all that a stolen password leaves when a factor stops it.
"""


def _is_event(record: Record, context: Context) -> bool:
    return not record.keys().isdisjoint(_MARKS) or ("operationName" in record and "properties" in record)


def _read_event(record: Record, context: Context) -> Reading:
    row = {key.lower(): value for key, value in (*record.items(), *part(record, "properties").items())}
    category = text(row.get("category"))
    has_result = "ipaddress" in row and ("status" in row or "resulttype" in row)
    if not ("signin" in category.lower() if category else has_result):
        return f"an Azure record that is not a sign-in: {category[:40] or 'no category'}"
    code = text(part(row, "status").get("errorCode")) or text(row.get("resulttype"))
    interrupted = code in _INTERRUPTS
    failed = code.lower() not in ("0", "success") if code and not interrupted else None
    names = context.names
    user = first(
        row, "userprincipalname", "serviceprincipalname", "alternatesigninname", "userid", "serviceprincipalid"
    )
    resource = first(row, "resourcedisplayname", "appdisplayname", "appid")
    interactive = {"true": "interactive", "false": "non-interactive"}.get(str(row.get("isinteractive")).lower(), "")
    # The rows of one sign-in share an id. They merge, except that no failure or prompt swallows the success after it.
    own_id, step = text(row.get("id")), ":interrupted" if interrupted else ":failure" if failed else ""
    return Logon(
        context.time(first(row, "createddatetime", "time", "timegenerated")),
        names.user(text(user), "", "", True),
        names.host(text(first(row, "ipaddress", "calleripaddress"))),
        names.service(text(resource)),
        failed,
        own_id and own_id + step,
        {
            "auth": "mfa" if row.get("authenticationrequirement") == "multiFactorAuthentication" else "",
            "logon_type": "interrupted" if interrupted else interactive,
        },
    )


FORMAT = Format(_is_event, _read_event)
