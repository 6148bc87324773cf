"""Service accounts: applications, monitoring, backups, the nightly scanner and patch day."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.calendar import DAY, HOUR, MINUTE
from oddlink.synthetic.company.draws import every_pair, runs, some
from oddlink.synthetic.company.logons import Method, connections, logons, network, repeated
from oddlink.synthetic.company.organisation import DEPARTMENTS, Company

SWITCHED_ON = 0.7
"""Of workstations, at night."""
SCAN_REFUSED = 0.04
"""Of hosts: the scanner's account has no access to them."""
LOCKOUTS_A_DAY = 1 / 365
"""Per application: its password was changed elsewhere, and it fails, retrying each minute, until someone notices."""


def automation(company: Company, random: Generator) -> Iterator[pl.DataFrame]:
    servers = company.servers
    monitor, backup, scan, patch = company.accounts.add(f"svc-{job}" for job in ("monitor", "backup", "scan", "patch"))
    yield _periodic(company, monitor, servers.monitor, servers.all, HOUR, random)
    for name, applications, databases in zip(DEPARTMENTS, servers.applications, servers.databases, strict=False):
        (account,) = company.accounts.add([f"svc-{name}"])
        for application in applications:
            period = random.choice([15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR])
            queries = _periodic(company, account, application, random.choice(databases, 1), period, random)
            yield from _with_lockouts(queries, period, random)

    day, server = every_pair(company.calendar.days, servers.all)
    _, delay = runs(np.full(company.calendar.length, len(servers.all)), 3 * HOUR / len(servers.all), random)
    yield connections(network(company, day * DAY + 22 * HOUR + delay, backup, servers.backup, server, random), random)
    yield from _scans(company, scan, random)
    yield from _patching(company, patch, random)


def _periodic(
    company: Company, account: int, source: int, targets: Array, period: float, random: Generator
) -> pl.DataFrame:
    tick, target = every_pair(np.arange(0, company.calendar.end, period), np.arange(len(targets)))
    time = tick + random.uniform(0, period, len(targets))[target] + random.exponential(1.0, len(tick))
    return network(company, time, account, source, targets[target], random)


def _with_lockouts(queries: pl.DataFrame, period: float, random: Generator) -> Iterator[pl.DataFrame]:
    for first in queries[some(len(queries), LOCKOUTS_A_DAY * period / DAY, random)].iter_slices(1):
        retries = repeated(first.with_columns(failed=True), random.integers(30, 240, 1), MINUTE, random)
        queries = queries.filter(~pl.col("time").is_between(retries["time"][0], retries["time"][-1]))
        yield retries
    yield queries


def _scans(company: Company, account: int, random: Generator) -> Iterator[pl.DataFrame]:
    """Each night every server, and a seventh of the workstations. It goes by address, and so by NTLM."""
    servers = company.servers
    refuses = random.random(len(company.hosts.names)) < SCAN_REFUSED
    for day in company.calendar.days:
        owners = np.arange(day % 7, company.staff.count, 7)
        targets = np.concatenate([servers.all, _running(company, owners, day, SWITCHED_ON, random)])
        time = day * DAY + 2 * HOUR + np.cumsum(random.exponential(3.0, len(targets)))
        yield connections(logons(time, account, servers.scanner, targets, Method.NTLM, refuses[targets]), random)


def _patching(company: Company, account: int, random: Generator) -> Iterator[pl.DataFrame]:
    """Workstations over lunch, and servers in the evening."""
    servers = company.servers
    for day in company.calendar.patch_days:
        workstations = _running(company, np.arange(company.staff.count), day, 0.9, random)
        for targets, hour in ((workstations, 12), (servers.all, 19)):
            time = day * DAY + random.uniform(hour, hour + 1.5, len(targets)) * HOUR
            yield connections(network(company, time, account, servers.patcher, targets, random), random)


def _running(company: Company, owners: Array, day: int, share: float, random: Generator) -> Array:
    """Those of the owners' workstations that exist and are switched on."""
    time = np.full(len(owners), day * DAY)
    running = company.staff.employed(owners, time) & (random.random(len(owners)) < share)
    return company.staff.machine(owners[running], time[running])
