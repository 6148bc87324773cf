"""Putting the company's days together: benign life, campaigns on top of it, then names in place of numbers."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.errors import InputError
from oddlink.synthetic.company.administration import administration
from oddlink.synthetic.company.attacker import Attacker, privileged_credentials
from oddlink.synthetic.company.attacks import ATTACKS
from oddlink.synthetic.company.attendance import overtime, together, visits, working_days
from oddlink.synthetic.company.automation import automation
from oddlink.synthetic.company.calendar import DAY, Calendar
from oddlink.synthetic.company.logons import ATTRIBUTES
from oddlink.synthetic.company.office import everyday_work
from oddlink.synthetic.company.organisation import Company

FIRST_DAY = date(2025, 1, 6)
"""A Monday."""
CAMPAIGNS = tuple(f"{attack}/{pace}" for pace in ("fast", "slow") for attack in ATTACKS)
"""The values of `label_name`."""
MIN_USERS, MAX_USERS = 20, 50_000
MAX_DAYS = 365
MAX_USER_DAYS = 1_000_000
"""About 30 million logons, which are all held in memory."""
MAX_CAMPAIGNS = 1_000


def midnight(day: int, start: date = FIRST_DAY) -> float:
    """When a simulated day begins, in seconds of the epoch. The first is day 0."""
    return datetime(start.year, start.month, start.day, tzinfo=UTC).timestamp() + day * DAY


START = midnight(0)


def simulate(
    *,
    users: int = 2_000,
    days: int = 30,
    seed: int = 0,
    attacks: bool | Sequence[str] = True,
    campaigns: int | None = None,
    attacks_from: int | None = None,
    shift_day: int | None = None,
    start: date = FIRST_DAY,
) -> pl.DataFrame:
    """A company's logons in time order, with the truth about each in `label` and the `label_*` columns.

    `attacks` is all, none, or a list of names such as `scan` or `scan/slow`. They take turns until there are
    `campaigns`: by default one of each for every thousand users. None begins before day `attacks_from`, by default the
    first of the second half. On `shift_day` a quarter of the staff change department, and a quarter of the departments'
    servers are replaced, for good. The benign logons of a seed are the same whatever the attacks.
    """
    attacks_from = days // 2 if attacks_from is None else attacks_from
    _check(users, days, attacks_from, shift_day, start)
    names = _campaign_names(attacks, campaigns, users)
    layout, life, intrusions = np.random.default_rng(seed).spawn(3)
    company = Company(users, Calendar(start, days), np.inf if shift_day is None else shift_day * DAY, layout)
    benign = _benign(company, life)
    frame = pl.concat([benign, *_campaigns(company, benign, names, attacks_from, intrusions)], how="diagonal")
    frame = frame.with_columns(pl.col("time").round(3)).filter(pl.col("time").is_between(0, days * DAY, closed="left"))
    # Ties are shuffled, or an attack's logon would always follow a benign one of the same millisecond.
    frame = frame[intrusions.permutation(len(frame))].sort("time", maintain_order=True)
    return _named(frame, company, seed)


def _check(users: int, days: int, attacks_from: int, shift_day: int | None, start: date) -> None:
    if not MIN_USERS <= users <= MAX_USERS:
        raise InputError(f"the company must have from {MIN_USERS} to {MAX_USERS:,} users; got {users:,}")
    if not 2 <= days <= MAX_DAYS:
        raise InputError(f"the simulation must last from 2 to {MAX_DAYS} days; got {days:,}")
    if users * days > MAX_USER_DAYS:
        raise InputError(f"users times days must be at most {MAX_USER_DAYS:,}; got {users * days:,}")
    for event, day in (("the attacks", attacks_from), ("the shift", shift_day)):
        if day is not None and not 0 < day < days:
            raise InputError(f"{event} must begin on a day from 1 to {days - 1} (the first day is 0); got {day}")
    latest = datetime.now(UTC).date() - timedelta(days=days - 1)
    if not date(1970, 1, 1) <= start <= latest:
        raise InputError(f"the first day must be from 1970 to {latest}, or logons would lie in the future; got {start}")


def _campaign_names(attacks: bool | Sequence[str], count: int | None, users: int) -> list[str]:
    asked = (CAMPAIGNS if attacks else ()) if isinstance(attacks, bool) else attacks
    for name in asked:
        if name not in ATTACKS and name not in CAMPAIGNS:
            raise InputError(f"unknown attack {name!r}: choose from {', '.join(ATTACKS)}, with /fast or /slow or not")
    kinds = [name for name in CAMPAIGNS if name in asked or name.partition("/")[0] in asked]
    if count is not None and not 0 <= count <= MAX_CAMPAIGNS:
        raise InputError(f"there can be from 0 to {MAX_CAMPAIGNS:,} campaigns; got {count:,}")
    if count and not kinds:
        raise InputError(f"{count} campaigns were asked for, and no attacks")
    count = len(kinds) * max(1, round(users / 1000)) if count is None else count
    return [kinds[number % len(kinds)] for number in range(count)]


def _benign(company: Company, random: Generator) -> pl.DataFrame:
    days = working_days(company, random)
    sittings = together(days, overtime(company, random), visits(company, days, random))
    parts = [*administration(company, days, random), *automation(company, random)]
    return pl.concat([*parts, *everyday_work(company, sittings, random)])


def _campaigns(
    company: Company, benign: pl.DataFrame, names: list[str], first_day: int, random: Generator
) -> Iterator[pl.DataFrame]:
    credentials = privileged_credentials(company, benign)
    victims = np.resize(random.permutation(np.setdiff1d(company.staff.settled, company.staff.admins)), len(names))
    for number, (name, victim) in enumerate(zip(names, victims.tolist(), strict=True), start=1):
        attack, pace = name.split("/")
        made = ATTACKS[attack](Attacker(company, credentials, victim, first_day, pace == "slow", random))
        yield made.with_columns(
            origin=pl.col("source").sort_by("time").first(),
            label_name=pl.lit(name, pl.Enum(CAMPAIGNS)),
            campaign=pl.lit(number, pl.Int16),
        )


def _named(frame: pl.DataFrame, company: Company, seed: int) -> pl.DataFrame:
    if "campaign" not in frame.columns:
        frame = frame.with_columns(
            pl.lit(None, pl.Int32).alias(name) for name in ("origin", "previous", "label_name", "campaign")
        )
    hosts, servers = pl.Series(company.hosts.names), company.servers
    migrated = frame["time"] >= company.shift_time

    def host(column: str) -> pl.Series:
        before = frame[column]
        return hosts.gather(before.replace(servers.retired, servers.successors).zip_with(migrated, before))

    packages, logon_types = map(pl.Series, zip(*ATTRIBUTES.values(), strict=True))
    return frame.select(
        time=(pl.col("time") + midnight(0, company.calendar.first)).round(3),
        user=pl.Series(company.accounts.names).gather(frame["user"]),
        source=host("source"),
        destination=host("destination"),
        outcome=pl.when("failed").then(pl.lit("failure")).otherwise(pl.lit("success")),
        id=pl.format(f"s{seed}-{{}}", pl.int_range(pl.len())),
        auth=packages.gather(frame["method"]),
        logon_type=logon_types.gather(frame["method"]),
        label=pl.col("campaign").is_not_null().cast(pl.Int8),
        label_name=pl.col("label_name").cast(pl.String),
        label_campaign="campaign-" + pl.col("campaign").cast(pl.String).str.zfill(2),
        label_origin=host("origin"),
        label_previous=host("previous"),
    )
