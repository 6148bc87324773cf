"""Zeek's ntlm, kerberos and ssh logs, as JSON or as TSV under their header."""

import re

from oddlink.errors import InputError
from oddlink.events.logs.fields import Record, first, text, text_at
from oddlink.events.logs.logon import Context, Format, Logon, Reading, logon_type

_FIELDS_OF = {
    "kerberos": {"request_type", "till", "forwardable"},
    "ssh": {"auth_attempts", "auth_success", "cipher_alg"},
    "ntlm": {"domainname", "server_nb_computer_name", "server_dns_computer_name", "username"},
}
"""Zeek's own JSON does not say which log it is."""
_HEADER = re.compile(r"#(?:separator|set_separator|empty_field|unset_field|path|open|fields|types|close)\s")
_ROW = re.compile(r"[0-9][0-9.TZ:+-]+\tC[0-9A-Za-z]+\t")
_ESCAPED = re.compile(r"(?:\\x[0-9a-f]{2})+|\\\\")


def _is_row(record: Record, context: Context) -> bool:
    return "ts" in record and bool("_path" in record or text_at(record, "id.orig_h", "id_orig_h"))


def _read_row(row: Record, context: Context) -> Reading:
    log = text(row.get("_path")) or next((log for log, own in _FIELDS_OF.items() if not own.isdisjoint(row)), "")
    if log not in _FIELDS_OF:
        return f"Zeek's {log[:40] or 'other'} log is none of ntlm, kerberos and ssh"
    names, responder = context.names, text_at(row, "id.resp_h", "id_resp_h")
    stated = first(row, "success", "auth_success")
    user, destination, attributes = "", names.host(responder), {"auth": log, "logon_type": "network"}
    if log == "ssh":
        if stated is None and text(row.get("auth_attempts")) in ("", "0"):
            return "an ssh connection in which Zeek saw no logon"
        attributes = {"logon_type": "remote-interactive"}
    elif log == "ntlm":
        domain = text(row.get("domainname"))
        machines = (text(row.get("hostname")).lower(), text(row.get("server_nb_computer_name")).lower())
        user = names.user(
            text(row.get("username")), "." if domain and domain.lower() in machines else domain, responder, True
        )
    else:
        if row.get("error_msg") == "KDC_ERR_PREAUTH_REQUIRED":
            return "Kerberos asking for the password, as it does before every logon"
        client = text(row.get("client"))
        name, _, realm = client.rpartition("/") if "/" in client else (client, "", "")
        user = names.user(name, realm, "", True)
        # The controller is no destination. A probe that names no account has no other.
        destination = names.principal(text(row.get("service"))) or ("" if user else destination)
        attributes["logon_type"] = logon_type(text(row.get("request_type")))
    time, connection = context.time(row.get("ts")), text(row.get("uid"))
    return Logon(
        time,
        user,
        names.host(text_at(row, "id.orig_h", "id_orig_h")),
        destination,
        None if stated is None else stated in (False, "F", "false"),
        f"{log}:{connection}:{time or 0:.6f}" if connection else "",
        attributes,
    )


def _is_line(line: str, context: Context) -> bool:
    return bool(_HEADER.match(line) or _ROW.match(line) or ("zeek" in context.memory and "\t" in line))


def _read_line(line: str, context: Context) -> Reading:
    cells = line.split("\t")
    if line.startswith("#"):
        context.memory.setdefault("zeek", {})[cells[0]] = cells[1:]
        return "a line of Zeek's header"
    header = context.memory.get("zeek", {})
    if "#fields" not in header:
        raise InputError("a row of Zeek's TSV with no #fields line before it: send the header too, or Zeek's JSON")
    if len(cells) != len(header["#fields"]):
        raise InputError(f"{len(cells)} cells under a header of {len(header['#fields'])} fields")
    if "\\" in line:
        cells = [_ESCAPED.sub(_unescaped, cell) for cell in cells]
    row = {name: cell for name, cell in zip(header["#fields"], cells, strict=True) if cell not in ("-", "(empty)")}
    return _read_row({"_path": header.get("#path")} | row, context)


def _unescaped(found: re.Match[str]) -> str:
    return "\\" if found[0] == "\\\\" else bytes.fromhex(found[0].replace("\\x", "")).decode(errors="replace")


FORMAT = Format(_is_row, _read_row, _is_line, _read_line)
