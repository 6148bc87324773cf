"""The logons of everyday work, with its slips and its bursts."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.attendance import IN_OFFICE, Sittings
from oddlink.synthetic.company.calendar import DAY, HOUR, MINUTE
from oddlink.synthetic.company.draws import each, popular, some
from oddlink.synthetic.company.logons import Method, connections, desktop, logons, mistyped, network, repeated
from oddlink.synthetic.company.organisation import Company

USES_AN_HOUR = 1.7
"""Of servers, by a person of average pace."""
UNLOCKS_AN_HOUR = 0.35
POLICY_REFRESH = 105 * MINUTE
"""Windows asks a domain controller for its group policy every 90 to 120 minutes."""
WANDERING = 0.004
"""Of uses: a link in a mail leads to a server outside the person's habits."""
NAME_TYPO = 0.003
"""Of typed account names."""
STALE_PASSWORD = 0.001
"""Of sittings: after a change of password, a mail client or a mapped drive goes on trying the old one."""
BULK_JOB = 0.004
"""Of sittings: a script or a large copy opens a connection for each item."""


def everyday_work(company: Company, sittings: Sittings, random: Generator) -> Iterator[pl.DataFrame]:
    staff = company.staff
    remote = sittings.address != IN_OFFICE
    on_terminal = staff.uses_terminal[sittings.person] & (remote | (random.random(len(remote)) < 0.3))
    typed = pl.concat(_arrivals(company, sittings, on_terminal, random))
    yield typed
    yield from _typos(company, typed, random)

    sittings = sittings._replace(host=np.where(on_terminal, staff.terminal[sittings.person], sittings.host))
    yield _policy_refreshes(company, sittings, random)
    yield _uses_of_servers(company, sittings, random)
    yield from _bursts(company, sittings, random)


def _arrivals(company: Company, sittings: Sittings, on_terminal: Array, random: Generator) -> Iterator[pl.DataFrame]:
    """The logons for which a password is typed."""
    remote = sittings.address != IN_OFFICE
    local = sittings.take(~(remote & on_terminal))
    yield logons(local.begin - MINUTE, local.person, local.host, local.host, Method.CONSOLE)
    breaks = local.take(each(random.poisson(UNLOCKS_AN_HOUR * local.length / HOUR)))
    yield logons(breaks.moments(random), breaks.person, breaks.host, breaks.host, Method.UNLOCK)

    # From the internet no domain controller is in sight, so there is no Kerberos.
    away = sittings.take(remote)
    connects = away.begin - random.uniform(15, 50, len(away.begin))
    yield logons(connects, away.person, away.address, company.servers.vpn, Method.NTLM)
    webmail = away.take(some(len(away.person), 0.2, random))
    mail = company.staff.habits[webmail.person, 0]
    yield logons(webmail.moments(random), webmail.person, webmail.address, mail, Method.NTLM)

    away, near = sittings.take(on_terminal & remote), sittings.take(on_terminal & ~remote)
    terminal = company.staff.terminal
    yield desktop(logons(away.begin - 10, away.person, away.address, terminal[away.person], Method.NTLM), random)
    yield desktop(network(company, near.begin - 10, near.person, near.host, terminal[near.person], random), random)


def _typos(company: Company, typed: pl.DataFrame, random: Generator) -> Iterator[pl.DataFrame]:
    slips = mistyped(typed, random)
    yield slips
    # A workstation has a wrong password checked by a domain controller, which logs the failure too.
    local = slips.filter(pl.col("source") == pl.col("destination"))
    time, user, source = (local[name].to_numpy() for name in ("time", "user", "source"))
    yield network(company, time - 0.02, user, source, company.staff.controller[user], random, failed=True)

    named = typed.filter(~pl.col("method").is_in([Method.UNLOCK.value, Method.DESKTOP.value]))
    named = named[some(len(named), NAME_TYPO, random)]
    names = [company.accounts.names[user] + random.choice(list("qwertyuiop")) for user in named["user"]]
    yield named.with_columns(
        time=named["time"] - random.uniform(3, 10, len(named)),
        user=pl.Series(company.accounts.add(names), dtype=pl.Int32),
        failed=True,
    )


def _policy_refreshes(company: Company, sittings: Sittings, random: Generator) -> pl.DataFrame:
    row = each(1 + (sittings.length // POLICY_REFRESH).astype(int))
    turn = np.arange(len(row)) - np.searchsorted(row, row)
    at = sittings.take(row)
    time = at.begin + turn * POLICY_REFRESH + random.uniform(0, np.where(turn, 15 * MINUTE, 5))
    any_controller = random.choice(company.servers.controllers, len(row))
    controller = np.where(random.random(len(row)) < 0.9, company.staff.controller[at.person], any_controller)
    return network(company, time, at.person, at.host, controller, random)


def _uses_of_servers(company: Company, sittings: Sittings, random: Generator) -> pl.DataFrame:
    staff, servers = company.staff, company.servers
    at = sittings.take(each(random.poisson(USES_AN_HOUR * staff.pace[sittings.person] * sittings.length / HOUR)))
    count = len(at.person)
    # Mail and drives connect in the first minutes.
    time = np.where(random.random(count) < 0.15, at.begin + random.exponential(2 * MINUTE, count), at.moments(random))
    server = company.usual_server(at.person, time, random)
    wandering = some(count, WANDERING, random)
    server[wandering] = popular(random.permutation(servers.open), len(wandering), random)
    refused = np.zeros(count, bool)
    refused[wandering] = random.random(len(wandering)) < 0.1

    for portal, launch in zip(servers.launched, servers.launch_time, strict=True):
        # Most of one department takes up a new server, each in their own time.
        takes_up = (staff.department == random.choice(staff.department)) & (random.random(staff.count) < 0.7)
        since = np.where(takes_up, launch + random.exponential(2 * DAY, staff.count), np.inf)
        rows = np.flatnonzero(time > since[at.person])
        server[rows[some(len(rows), 0.1, random)]] = portal
    return connections(network(company, time, at.person, at.host, server, random, refused), random)


def _bursts(company: Company, sittings: Sittings, random: Generator) -> Iterator[pl.DataFrame]:
    at = sittings.take(some(len(sittings.person), BULK_JOB, random))
    time = at.moments(random)
    first = network(company, time, at.person, at.host, company.usual_server(at.person, time, random), random)
    items = random.lognormal(np.log(60), 0.8, len(first)).astype(int)
    yield repeated(first, items, random.uniform(0.3, 5, len(first)), random)

    at = sittings.take(some(len(sittings.person), STALE_PASSWORD, random))
    time = at.moments(random)
    server = company.usual_server(at.person, time, random)
    server = np.where(random.random(len(time)) < 0.3, company.staff.controller[at.person], server)
    first = network(company, time, at.person, at.host, server, random, failed=True)
    yield repeated(first, random.integers(5, 40, len(first)), random.uniform(20, 5 * MINUTE, len(first)), random)
