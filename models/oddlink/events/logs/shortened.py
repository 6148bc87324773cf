"""Which full names came to one short name, and which of them it stands for.

`ws1` must meet `ws1.corp.example`, and `CORP` must meet `corp.example`, so a name loses all but its first label. But
`web1.test.example` is not `web1.prod.example`. So training settles which full name each short one stands for, the
bundle keeps that, and any other full name stays whole.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Set
from typing import Literal

import msgspec

Kind = Literal["host", "domain"]
Settled = dict[Kind, dict[str, list[str]]]
"""For what follows the first label of a full name, a digest of each first label that stands for such a name.

Digests, since the rules go to every sender, and outlive the erasure of a node.
"""

_KINDS: tuple[Kind, ...] = ("host", "domain")
_MOST = 200_000
"""Short names of each kind, and accounts. Failed logons can invent any number."""
_MOST_FULL = 16
"""Full names of one short name."""
LEAST_SHARED, _SHARE = 5, 0.8
"""Unrelated domains have a few accounts in common, such as `administrator`."""
_PARTED_BY: dict[Kind, str] = {"host": 'keep_host_domains = ["{rest}"]', "domain": '"{full}" = [] under [domains]'}


class Collision(msgspec.Struct):
    """Full names with one first label."""

    kind: Kind
    name: str
    merged: list[str]
    """Those that are read as `name`."""
    apart: list[str]
    """Those that stay whole, since `name` stands for another."""

    def note(self) -> str:
        kind, name = self.kind, self.name
        if self.apart:
            remedy = f'"{name}" = ["{self.apart[0]}"] under [{kind}s]'
            told = f"{self.apart[0]} is not read as the {kind} {name}, which is {next(iter(self.merged), 'another')}"
            return f"{told}. If they are one, put {remedy} in the file for --names."
        first, second, *_ = self.merged
        remedy = _PARTED_BY[kind].format(full=second, rest=_rest(second))
        told = f"{first} and {second} are read as the one {kind} {name}"
        return f"{told}. If they differ, put {remedy} in the file for --names."


class Shortened:
    """Shortens names as was settled, and remembers what it met. One thread may read it while others add."""

    def __init__(self, settled: Settled, *, settling: bool = False) -> None:
        self._settled = settled
        self._rests: dict[Kind, dict[str, list[str]]] = {kind: {} for kind in _KINDS}
        for kind, by_rest in settled.items():
            for rest, digests in by_rest.items():
                for digest in digests:
                    self._rests[kind].setdefault(digest, []).append(rest)
        self._met: dict[Kind, dict[str, list[str]]] = {kind: {} for kind in _KINDS}
        self._colliding: dict[tuple[Kind, str], None] = {}
        self._accounts: set[tuple[str, str]] | None = set() if settling else None

    def name(self, kind: Kind, short: str, full: str) -> str:
        """`short`, unless that stands for another than `full`."""
        if short == full:
            return short
        fits, met = self._fits(kind, short, full), self._met[kind]
        if short in met or len(met) < _MOST:
            others = met.setdefault(short, [])
            if full not in others and len(others) < _MOST_FULL:
                others.append(full)
            if others[1:] or not fits:
                self._colliding[kind, short] = None
        return short if fits else full

    def add_account(self, name: str, domain: str) -> None:
        if self._accounts is not None and "." in domain and len(self._accounts) < _MOST:
            self._accounts.add((domain.rstrip("."), name.lower()))

    def collisions(self) -> list[Collision]:
        found = []
        for kind, short in list(self._colliding):
            met = list(self._met[kind][short])
            merged = [full for full in met if self._fits(kind, short, full)]
            found.append(Collision(kind, short, merged, [full for full in met if full not in merged]))
        return found

    def notes(self) -> list[str]:
        alike: defaultdict[tuple[Kind, bool], list[Collision]] = defaultdict(list)
        for collision in self.collisions():
            alike[collision.kind, bool(collision.apart)].append(collision)
        return [first.note() + f" Likewise {len(more):,} more." * bool(more) for first, *more in alike.values()]

    def settle(self, users: Set[str]) -> tuple[Settled, bool]:
        """What was settled, with each new short name; and whether that parts names which were read as one.

        `users` are those that logged on. A short name goes to the domain with the most of them, or to the host in the
        domain with the most hosts; of equals, to the one with fewer labels. Failures alone win no domain its name.
        """
        accounts: defaultdict[str, set[str]] = defaultdict(set)
        for domain, name in self._accounts or ():
            if f"{name}@{domain.partition('.')[0]}" in users:
                accounts[domain].add(name)
        hosts = Counter(_rest(full) for met in self._met["host"].values() for full in met)

        def stood_for(kind: Kind, met: list[str]) -> list[str]:
            sizes = {full: hosts[_rest(full)] if kind == "host" else len(accounts[full]) for full in met}
            first, *others = sorted(met, key=lambda full: (-sizes[full], full.count("."), full))
            return [first, *(full for full in others if kind == "domain" and are_one(accounts[first], accounts[full]))]

        settled: Settled = {}
        parts = False
        for kind in _KINDS:
            by_rest = defaultdict(list, {rest: [*digests] for rest, digests in self._settled.get(kind, {}).items()})
            for short, met in self._met[kind].items():
                if (digest := _digest(short)) not in self._rests[kind]:
                    chosen = stood_for(kind, met)
                    parts |= len(chosen) < len(met)
                    for full in chosen:
                        by_rest[_rest(full)].append(digest)
            if by_rest:
                settled[kind] = {rest: sorted(digests) for rest, digests in sorted(by_rest.items())}
        return settled, parts

    def _fits(self, kind: Kind, short: str, full: str) -> bool:
        rests = self._rests[kind].get(_digest(short)) if self._rests[kind] else None
        return rests is None or _rest(full) in rests


def are_one(larger: Set[str], smaller: Collection[str]) -> bool:
    """Whether two domains with these accounts are one, as a Kerberos realm and its users' mail domain often are."""
    return sum(name in larger for name in smaller) >= max(LEAST_SHARED, len(smaller) * _SHARE)


def _rest(full: str) -> str:
    return full.partition(".")[2]


def _digest(short: str) -> str:
    return hashlib.blake2s(short.encode(errors="replace"), digest_size=6).hexdigest()
