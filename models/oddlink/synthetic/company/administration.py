"""What admins do. It looks much like an intrusion: a change of account, paths of several hops, hosts new to them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.attendance import Sittings
from oddlink.synthetic.company.calendar import DAY, HOUR, MINUTE
from oddlink.synthetic.company.draws import each, every_pair, popular, runs, some
from oddlink.synthetic.company.logons import connections, desktop, mistyped, network
from oddlink.synthetic.company.organisation import Company

ROUNDS_A_DAY = 2.5
"""Of a server admin: sessions on a jump host, each with a few servers."""
TICKETS_A_DAY = 4.0
"""Of a help desk admin: visits to someone's workstation."""
SHORTCUT = 0.1
"""Of rounds: made straight from the admin's workstation, against the rules."""
CALL_OUT = 0.03
"""Of a server admin's nights."""
OWN_SERVERS = 0.9
"""Of the servers that an admin visits: the share that are that admin's own to look after."""


def administration(company: Company, days: Sittings, random: Generator) -> Iterator[pl.DataFrame]:
    """Even-numbered admins run the servers, and odd-numbered ones the help desk."""
    days = days.take(np.isin(days.person, company.staff.admins))
    yield from _server_rounds(company, days.take(days.person % 2 == 0), random)
    yield from _help_desk(company, days.take(days.person % 2 == 1), random)


def _server_rounds(company: Company, days: Sittings, random: Generator) -> Iterator[pl.DataFrame]:
    calendar, admins = company.calendar, company.staff.admins[::2]
    estates = np.array_split(random.permutation(company.servers.all), len(admins))

    at = days.take(each(random.poisson(ROUNDS_A_DAY, len(days.person))))
    yield from _rounds(company, at.person, at.moments(random), random.geometric(0.4, len(at.person)), estates, random)

    admin, day = every_pair(admins, calendar.days)
    called = some(len(day), CALL_OUT, random)
    time = day[called] * DAY + random.uniform(0, 6 * HOUR, len(called))
    yield from _rounds(company, admin[called], time, random.geometric(0.4, len(called)), estates, random)

    admin, day = every_pair(admins, calendar.patch_days)
    time = day * DAY + random.uniform(19 * HOUR, 21 * HOUR, len(day))
    yield from _rounds(company, admin, time, random.integers(6, 20, len(day)), estates, random)


def _rounds(
    company: Company, admin: Array, begin: Array, stops: Array, estates: list[Array], random: Generator
) -> Iterator[pl.DataFrame]:
    staff, servers = company.staff, company.servers
    account, workstation = staff.admin_accounts[admin], staff.workstation[admin]
    jump = servers.jump[admin // 2 % len(servers.jump)]
    proper = random.random(len(admin)) > SHORTCUT
    entries = network(company, begin, account, workstation, jump, random).filter(proper)
    yield desktop(entries, random)
    yield mistyped(entries, random)

    row, delay = runs(stops, 6 * MINUTE, random)
    target = random.choice(servers.all, len(row))
    for number, estate in enumerate(estates):
        own = some(len(row), OWN_SERVERS * (admin[row] // 2 == number), random)
        target[own] = popular(estate, len(own), random)
    time = begin[row] + delay + random.uniform(20, 2 * MINUTE, len(row))
    source = np.where(proper, jump, workstation)[row]
    yield from _remote_work(network(company, time, account[row], source, target, random), random)


def _help_desk(company: Company, days: Sittings, random: Generator) -> Iterator[pl.DataFrame]:
    staff = company.staff
    at = days.take(each(random.poisson(TICKETS_A_DAY, len(days.person))))
    admin, time = at.person, at.moments(random)
    caller = random.integers(staff.count, size=len(time))
    tickets = network(company, time, staff.admin_accounts[admin], at.host, staff.machine(caller, time), random)
    yield from _remote_work(tickets.filter(staff.employed(caller, time)), random)

    # A new hire's machine, or a replacement, is set up early on its first day.
    for first_day in (staff.hired, staff.replaced):
        owner = np.flatnonzero(np.isfinite(first_day))
        time = first_day[owner] + random.uniform(7 * HOUR, 8 * HOUR, len(owner))
        admin = random.choice(staff.admins[1::2], len(owner))
        account, machine = staff.admin_accounts[admin], staff.machine(owner, time)
        yield from _remote_work(network(company, time, account, staff.workstation[admin], machine, random), random)


def _remote_work(visits: pl.DataFrame, random: Generator) -> Iterator[pl.DataFrame]:
    """Half by remote desktop, half by a shell or a management console."""
    graphical = random.random(len(visits)) < 0.5
    yield desktop(visits.filter(graphical), random)
    yield mistyped(visits.filter(graphical), random)
    yield connections(visits.filter(~graphical), random)
