"""Aliases that a history itself gives away, as a names file for a person to check.

Windows names a logon's source by address and its destination by name, so a path through a host is two unrelated
nodes until a rule joins them. Rules are never learned unseen: an address handed to another machine would misname it.
"""

import json

import polars as pl

from oddlink.events.logs.shortened import LEAST_SHARED, are_one

_ADDRESS = r"^(?:[0-9]+(?:\.[0-9]+){3}|[0-9a-f]*:[0-9a-f:]+)$"


def suggested_hosts(logons: pl.DataFrame) -> dict[str, list[str]]:
    """Each machine with the addresses from which its own account, and no other machine's, has logged on."""
    own = (
        logons.filter(pl.col("outcome") == "success")
        .select(machine=pl.col("user"), address=pl.col("source"))
        .unique()
        .with_columns(pl.col("machine").str.extract(r"^([^@]+)\$(?:@|$)"))
        .filter(pl.col("address").str.contains(_ADDRESS) & pl.col("machine").is_not_null())
        .unique()
        .filter(pl.col("address").is_unique())
    )
    return dict(own.group_by("machine").agg(pl.col("address").sort()).sort("machine").rows())


def suggested_domains(logons: pl.DataFrame) -> dict[str, list[str]]:
    """Each domain with the smaller ones, most of whose accounts it also has. Hosts' own accounts are left out."""
    users = logons.filter(pl.col("outcome") == "success")["user"].drop_nulls().unique()
    accounts = users.str.extract_groups(r"^(?P<name>.+)@(?P<domain>[^@]+)$").struct.unnest().drop_nulls()
    accounts = accounts.filter(~pl.col("domain").is_in(logons["destination"].drop_nulls().unique().implode()))
    groups = accounts.group_by("domain").agg("name").filter(pl.col("name").list.len() >= LEAST_SHARED).rows()
    kept: dict[str, set[str]] = {}
    domains: dict[str, list[str]] = {}
    for domain, names in sorted(groups, key=lambda group: (-len(group[1]), group[0])):
        if larger := next((other for other, its in kept.items() if are_one(its, names)), None):
            domains.setdefault(larger, []).append(domain)
        else:
            kept[domain] = set(names)
    return domains


def names_file(logons: pl.DataFrame) -> str:
    tables = (
        ("domains", "Domains that have the same accounts. Remove any that really differ.", suggested_domains(logons)),
        ("hosts", "Where each machine's account logs on from. Remove leases that move.", suggested_hosts(logons)),
    )
    lines = ['# timezone = "Europe/Paris"  # of stamps that name none; else UTC', ""]
    for title, remark, table in tables:
        lines += [f"# {remark}", f"[{title}]"]
        lines += [f"{_quoted(name)} = {_quoted(others)}" for name, others in table.items()]
        lines.append("")
    return "\n".join(lines)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
