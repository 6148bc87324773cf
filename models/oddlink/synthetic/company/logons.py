"""How one access shows in the log. Staff, services and attackers all go through here, so they leave the same traces."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.draws import runs
from oddlink.synthetic.company.organisation import Company

NTLM_FALLBACK = 0.03
"""Of network logons to a server that knows Kerberos: it was reached by its address, or through an alias."""


class Method(IntEnum):
    KERBEROS = 0
    NTLM = 1
    CONSOLE = 2
    UNLOCK = 3
    DESKTOP = 4


ATTRIBUTES = {
    Method.KERBEROS: ("Kerberos", "Network"),
    Method.NTLM: ("NTLM", "Network"),
    Method.CONSOLE: ("Negotiate", "Interactive"),
    Method.UNLOCK: ("Negotiate", "Unlock"),
    Method.DESKTOP: ("Negotiate", "RemoteInteractive"),
}
"""The authentication package and the logon type, as Windows names them."""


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


def repeated(first: pl.DataFrame, counts: Array, gap: float | Array, random: Generator) -> pl.DataFrame:
    """Each logon as a run of `counts` like it, about `gap` seconds apart."""
    row, delay = runs(counts, gap, random)
    return first[row].with_columns(pl.col("time") + delay)


def connections(first: pl.DataFrame, random: Generator) -> pl.DataFrame:
    """One use of a server often opens several connections within seconds, and each is a logon."""
    return repeated(first, random.geometric(0.6, len(first)), 2.0, random)
