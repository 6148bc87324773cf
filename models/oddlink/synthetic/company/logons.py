"""How one access shows in the log. Staff, services and attackers all go through here, so they leave the same traces."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.draws import each, runs, some
from oddlink.synthetic.company.organisation import Company

NTLM_FALLBACK = 0.03
"""Of network logons to a server that knows Kerberos: it was reached by its address, or through an alias."""
TYPO = 0.04
"""Of typed passwords."""


class Method(IntEnum):
    KERBEROS = 0
    NTLM = 1
    CONSOLE = 2
    UNLOCK = 3
    DESKTOP = 4


ATTRIBUTES = {
    Method.KERBEROS: ("kerberos", "network"),
    Method.NTLM: ("ntlm", "network"),
    Method.CONSOLE: ("negotiate", "interactive"),
    Method.UNLOCK: ("negotiate", "unlock"),
    Method.DESKTOP: ("negotiate", "remote-interactive"),
}
"""The authentication package and the logon type, spelled as the readers of Windows logs give them."""


def logons(
    time: Array,
    user: Array | int,
    source: Array | int,
    destination: Array | int,
    method: Array | int,
    failed: Array | bool = False,
) -> pl.DataFrame:
    """One row for each time. A single value stands for every row."""
    numbers = {"user": user, "source": source, "destination": destination, "method": method}
    columns = {name: np.broadcast_to(values, time.shape).astype(np.int32) for name, values in numbers.items()}
    return pl.DataFrame({"time": time, **columns, "failed": np.broadcast_to(failed, time.shape).copy()})


def network(
    company: Company,
    time: Array,
    user: Array | int,
    source: Array | int,
    destination: Array | int,
    random: Generator,
    failed: Array | bool = False,
) -> pl.DataFrame:
    """Network logons from inside the domain, by whichever package each destination negotiates."""
    ntlm = np.isin(destination, company.servers.legacy) | (random.random(len(time)) < NTLM_FALLBACK)
    return logons(time, user, source, destination, np.where(ntlm, Method.NTLM, Method.KERBEROS), failed)


def desktop(checks: pl.DataFrame, random: Generator) -> pl.DataFrame:
    """Remote desktop: each network logon that checked a password is followed, if it passed, by the session's own."""
    passed = checks.filter(~pl.col("failed"))
    sessions = passed.with_columns(
        time=passed["time"] + random.uniform(0.5, 4, len(passed)), method=pl.lit(Method.DESKTOP.value, pl.Int32)
    )
    return pl.concat([checks, sessions])


def mistyped(typed: pl.DataFrame, random: Generator) -> pl.DataFrame:
    """The failures in the seconds before some of these logons, for which a password was typed."""
    typed = typed.filter(pl.col("method") != Method.DESKTOP.value)
    slips = typed[some(len(typed), TYPO, random)]
    tries = random.geometric(0.7, len(slips))
    row = each(tries)
    return slips[row].with_columns(pl.col("time") - random.uniform(3, 10 * tries[row]), failed=True)


def repeated(first: pl.DataFrame, counts: Array, gap: float | Array, random: Generator) -> pl.DataFrame:
    """Each logon as a run of `counts` like it, about `gap` seconds apart."""
    row, delay = runs(counts, gap, random)
    return first[row].with_columns(pl.col("time") + delay)


def connections(first: pl.DataFrame, random: Generator) -> pl.DataFrame:
    """One use of a server often opens several connections within seconds, and each is a logon."""
    return repeated(first, random.geometric(0.6, len(first)), 2.0, random)
