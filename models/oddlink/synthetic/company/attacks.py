"""The attacks, one function each. Every one comes fast or slow, by the pace of its attacker.

Each gives its logons with `previous`: the host from which the attacker had reached the logon's source, if any.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.synthetic.company.attacker import Attacker
from oddlink.synthetic.company.calendar import HOUR, MINUTE
from oddlink.synthetic.company.logons import Method, connections, desktop, logons

SPRAY_HITS = 0.01
"""Of real accounts: they have the common password that is tried."""
FROM_OUTSIDE = 0.5
"""Of the attacks that need no foothold."""


def lateral_movement(attacker: Attacker, *, steals: bool) -> pl.DataFrame:
    """Hop from host to host, trying a few from each, towards a database or a domain controller (MITRE ATT&CK T1021).

    One that `steals` heads for hosts where an admin's or a service's credentials lie, and goes on with those.
    """
    random, servers, staff = attacker.random, attacker.company.servers, attacker.company.staff
    hops = int(random.integers(2, 6))
    times = attacker.timetable(hops, fast=(2 * MINUTE, 20 * MINUTE), slow=(2 * HOUR, 10 * HOUR), manual=True)
    colleagues = staff.settled[staff.department[staff.settled] == staff.department[attacker.victim]]
    pools = (staff.habits[attacker.victim, 2:], servers.open, servers.terminal, staff.workstation[colleagues])
    near = np.concatenate([random.choice(pool, share) for pool, share in zip(pools, (30, 35, 5, 30), strict=True)])
    prizes = np.concatenate([servers.controllers, *servers.databases])
    standing = np.concatenate([servers.all, staff.workstation[staff.settled]])
    credentials = attacker.credentials.filter(pl.col("time") < times[0], pl.col("host").is_in(standing.tolist()))
    graphical = random.random() < 0.3

    path, account, parts = [attacker.foothold], attacker.victim, []
    for hop, time in enumerate(times):
        seeks_credentials = steals and account == attacker.victim and (hop == hops - 2 or random.random() < 0.6)
        goals = credentials["host"].to_numpy() if seeks_credentials else prizes if hop == hops - 1 else near
        goal = int(random.choice(_without(goals, path, otherwise=standing)))
        dead_ends = random.choice(_without(near, [*path, goal], otherwise=standing), random.poisson(0.7))
        refused = np.append(random.random(len(dead_ends)) < 0.5, False)
        moments = time + np.sort(random.uniform(0, 30, len(refused)))
        tries = attacker.logons(moments, account, path[-1], np.append(dead_ends, goal), refused)
        made = desktop(tries, random) if graphical else connections(tries, random)
        parts.append(_reached_from(made, path[-2] if hop else None))
        path.append(goal)
        found = credentials.filter(pl.col("host") == goal, pl.col("user") != account)["user"]
        if steals and len(found):
            account = int(random.choice(found.to_numpy()))
    return pl.concat(parts)


def password_spraying(attacker: Attacker) -> pl.DataFrame:
    """One common password against many accounts (T1110.003). An outsider's list also holds names that do not exist."""
    random, company = attacker.random, attacker.company
    wanted = attacker.count(fast=(100, 1500), slow=(50, 300))
    accounts = random.permutation(company.staff.settled)[:wanted]
    failed = random.random(len(accounts)) > SPRAY_HITS
    outside = random.random() < FROM_OUTSIDE
    if outside:
        unknown = random.choice(company.staff.unused_badges, len(accounts) // 5, replace=False)
        accounts[: len(unknown)] = company.accounts.add(f"u{badge}" for badge in unknown)
        failed[: len(unknown)] = True
    time = random.permutation(
        attacker.timetable(len(accounts), fast=(0.2, 3), slow=(3 * MINUTE, HOUR / 3), manual=False)
    )
    return _guesses(attacker, time, accounts, company.servers.controllers, failed, outside=outside)


def brute_force(attacker: Attacker) -> pl.DataFrame:
    """Many passwords against one account (T1110.001). The slow kind stays under a lockout policy. Some succeed."""
    random, company = attacker.random, attacker.company
    tries = attacker.count(fast=(100, 2000), slow=(30, 150))
    time = attacker.timetable(tries, fast=(0.1, 2), slow=(10 * MINUTE, 40 * MINUTE), manual=False)
    account = random.choice(company.staff.admin_accounts if random.random() < 0.5 else company.staff.settled)
    failed = np.ones(tries, bool)
    failed[-1] = random.random() > 0.3
    return _guesses(attacker, time, account, company.servers.all, failed, outside=random.random() < FROM_OUTSIDE)


def scan(attacker: Attacker) -> pl.DataFrame:
    """List the shares and sessions of many hosts (T1135). Most hosts let any account of the domain log on for that."""
    random, staff, servers = attacker.random, attacker.company.staff, attacker.company.servers
    hosts = servers.all if random.random() < 0.5 else np.concatenate([servers.all, staff.workstation[staff.settled]])
    targets = random.permutation(hosts[hosts != attacker.foothold])[: attacker.count(fast=(50, 1000), slow=(20, 120))]
    time = attacker.timetable(len(targets), fast=(0.1, 3), slow=(5 * MINUTE, 40 * MINUTE), manual=False)
    refused = random.random(len(targets)) < 0.1
    return _reached_from(attacker.logons(time, attacker.victim, attacker.foothold, targets, refused), None)


def stolen_account(attacker: Attacker) -> pl.DataFrame:
    """Someone's real password, used from a machine that is not theirs, on their servers and on others (T1078).

    The attacker sits on the victim's workstation with another person's password, or comes in with the victim's through
    the VPN and a terminal server, as remote staff do.
    """
    random, company = attacker.random, attacker.company
    staff, servers = company.staff, company.servers
    uses = attacker.count(fast=(10, 40), slow=(6, 20))
    time = attacker.timetable(uses + 1, fast=(30, 3 * MINUTE), slow=(30 * MINUTE, 2 * HOUR), manual=True)
    outside = random.random() < FROM_OUTSIDE
    account = attacker.victim if outside else int(random.choice(staff.settled[staff.settled != attacker.victim]))
    usual = company.usual_server(np.full(uses, account), time[1:], random)
    targets = np.where(random.random(uses) < 0.6, usual, random.choice(servers.open, uses))
    refused = (targets != usual) & (random.random(uses) < 0.1)
    source = int(staff.terminal[account]) if outside else attacker.foothold
    work = connections(attacker.logons(time[1:], account, source, targets, refused), random)
    if not outside:
        return _reached_from(work, None)

    address = attacker.address()
    # A session does not last the night: the attacker comes in again before the first use after a long pause.
    enters = np.append(time[0], time[2:][np.diff(time[1:]) > 8 * HOUR] - MINUTE)
    vpn = logons(enters, account, address, servers.vpn, Method.NTLM)
    session = desktop(logons(enters + 4, account, address, source, Method.NTLM), random)
    return pl.concat([_reached_from(pl.concat([vpn, session]), None), _reached_from(work, address)])


def _guesses(
    attacker: Attacker, time: Array, account: Array | int, inner_targets: Array, failed: Array, *, outside: bool
) -> pl.DataFrame:
    """Guesses at one host: from the internet at the VPN or webmail, or from the foothold at an inner target."""
    random, servers = attacker.random, attacker.company.servers
    if outside:
        target = random.choice([servers.vpn, servers.mail[0]])
        return _reached_from(logons(time, account, attacker.address(), target, Method.NTLM, failed), None)
    return _reached_from(attacker.logons(time, account, attacker.foothold, random.choice(inner_targets), failed), None)


def _reached_from(made: pl.DataFrame, previous: int | None) -> pl.DataFrame:
    return made.with_columns(previous=pl.lit(previous, pl.Int32))


def _without(hosts: Array, visited: list[int], *, otherwise: Array) -> Array:
    left: Array = hosts[~np.isin(hosts, visited)]
    return left if len(left) else np.setdiff1d(otherwise, visited)


ATTACKS: dict[str, Callable[[Attacker], pl.DataFrame]] = {
    "lateral-new-account": partial(lateral_movement, steals=True),
    "lateral-same-account": partial(lateral_movement, steals=False),
    "password-spraying": password_spraying,
    "brute-force": brute_force,
    "scan": scan,
    "stolen-account": stolen_account,
}
