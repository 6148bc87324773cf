"""auth.txt of Los Alamos' multi-source cyber-security events (Kent, 2015)."""

import re

from oddlink.errors import InputError
from oddlink.events.logs.logon import Context, Format, Logon, Reading, auth, credential, logon_type

_START = re.compile(r"[0-9]{1,12},[^,@]*@[^,]*,")
_COLUMNS = 9
_NOT_LOGONS = {"LogOff": "a logoff", "ScreenLock": "a screen locked"}
_FAILED = {"Success": False, "Fail": True, "Failure": True, "?": None}


def _is_line(line: str, context: Context) -> bool:
    return line.count(",") == _COLUMNS - 1 and bool(_START.match(line))


def _read_line(line: str, context: Context) -> Reading:
    cells = line[:2048].split(",")
    if len(cells) != _COLUMNS or cells[-1] not in _FAILED:
        raise InputError(f"a line of LANL's auth.txt has {_COLUMNS} cells, the last of them Success or Fail")
    time, actor, user, source, destination, package, kind, orientation, outcome = cells
    if orientation in _NOT_LOGONS:
        return _NOT_LOGONS[orientation]
    names = context.names
    actor, user = names.user(actor, "", "", True), names.user(user, "", "", True)
    attributes = {
        "auth": "kerberos" if orientation in ("TGT", "TGS") else auth(package),
        "logon_type": logon_type(kind) or logon_type(orientation),
        "credential": credential(actor, user),
    }
    ends = user or actor, names.host(source), names.host(destination)
    return Logon(context.time(int(time) if time.isdecimal() else time), *ends, _FAILED[outcome], "", attributes)


FORMAT = Format(is_line=_is_line, read_line=_read_line)
