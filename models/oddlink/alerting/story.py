"""What a case amounts to: its pattern, origin, path and one sentence. It is worked out when the case is read."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from oddlink.alerting.case import MAX_NAMES, MAX_NEIGHBORS, STEPS_OF_ONE_KIND, Case, Step, commonest
from oddlink.alerting.grouping import ADJACENT_ROWS, CROWD, SETTLED, WIDE
from oddlink.alerting.mutes import bare

Pattern = Literal[
    "lateral-movement", "spraying", "brute-force", "scan", "flood", "account-misuse", "burst", "unusual", "divergence"
]

_MANY = 5
"""So many accounts refused are spraying, and so many targets are a scan. A person's slips touch fewer."""
_SCAN_PACE_SECONDS = 30
"""Fewer than `WIDE` targets are a scan only at this pace, or if most of them refuse: people do visit several."""
_AFTERMATH_SECONDS = 3600
"""Of the many hosts that a scan reaches, one will do something odd in the following hours by chance."""
_GUESSES = 3
"""Failures that alert, for each target: by then a good many more have gone before."""
_WAY_IN_WEIGHT = 0.25
"""On simulated companies, a hop of the attack mostly weighed more than this, and a chance visitor less."""
_IN_PASSING = 0.15
"""Of a neighboring series' mean weight in an incident's alerts."""
_LISTED = 3
_FIRST_DATE = 1e8
"""Smaller times count rows or seconds from the start of a data set."""
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_ODDITIES = {
    "t": "at an unusual time",
    "c": "with unusual attributes",
    "t-c": "at an unusual time and with unusual attributes",
    "s-c": "outside its usual circle",
    "t-s-c": "outside its usual circle and at an unusual time",
    "burst": "in an unusual burst",
}


class Story(NamedTuple):
    pattern: Pattern
    path: list[str]
    """The origin comes first."""
    summary: str


def story_of(case: Case) -> Story:
    if case.series:
        return _divergence(case)
    hops = _longest_path([*case.steps, *_silent_hops(case)])
    path = [hops[0].source, *(hop.target for hop in hops)] if hops else []
    if len(hops) < 2:
        source = commonest(case.sources)
        target = path[1] if path and path[0] == source else _target_of(case, source)
        path = [source] if target is None else [source, target]
    pattern, summary = _told(case, hops)
    if case.accounts and pattern in ("lateral-movement", "account-misuse", "unusual") and (way := _way_in(case, path)):
        path, summary = way + path, f"{summary}; the trail leads back to {bare(way[0])}"
    return Story(pattern, path, summary + ".")


def _told(case: Case, hops: list[Step]) -> tuple[Pattern, str]:
    """The first pattern that fits, the gravest first. Only alerts are counted, and first guesses look like slips."""
    source, target = bare(commonest(case.sources)), bare(commonest(case.targets))
    sources, targets = _some(case.sources, "sources"), _some(case.targets, "hosts" if _logons(case) else "nodes")
    span = _span(case)
    flood = len(case.sources) >= CROWD and 2 * max(case.targets.values()) > case.count
    failing = 2 * case.failures >= case.count
    if len(hops) == 2 and (scan := _scan_with_aftermath(case, *hops)):
        return "scan", scan
    if len(hops) >= 2 and not flood:
        return "lateral-movement", _movement(case, hops) + _besides(case)
    if len(case.refused) >= _MANY and failing:
        failures = f"at least {len(case.refused):,} accounts failed to log on"
        return "spraying", f"Password spraying{_from(case, sources)}: {failures}{_guessed_at(case)}"
    quick = case.last - case.first <= _SCAN_PACE_SECONDS * len(case.targets)
    if len(case.targets) >= (_MANY if quick or failing else WIDE) and not flood:
        return "scan", f"Scan: {sources} {'tried' if failing else 'reached'} {targets}{_as(case)}{span}"
    if case.failures >= _GUESSES * len(case.targets) and case.refused and failing:
        failures = f"at least {case.failures:,} failed logons as {_some(case.refused, 'accounts')}"
        return "brute-force", f"Brute force{_from(case, sources)}: {failures}{_guessed_at(case)}"
    if flood and 2 * (most := max(case.sources.values())) > case.count:
        others = f", and others {case.count - most:,}"
        return "flood", f"Flood: {source} raised {most:,} alerts on {target}{span}{others}"
    if flood:
        return "flood", f"Flood: {sources} raised {case.count:,} alerts on {target}{span}"
    if case.kind == "burst" and not case.failures and 2 * case.new_pairs <= case.count:
        return "burst", f"Burst: {sources} reached {targets}{_as(case)} far more often than usual{_alerts(case)}"
    oddity = "for the first time" if 2 * case.new_pairs > case.count else _ODDITIES.get(case.kind, "unusually")
    if case.accounts:
        logon = f"{_some(case.accounts, 'accounts')} logged on{_to(case, targets)}{_from(case, sources)} {oddity}"
        if len(case.accounts) == 1 and case.new_pairs >= 2 and len(case.targets) >= 2:
            return "account-misuse", f"Possibly a stolen account: {logon}{_alerts(case)}"
        return "unusual", f"Unusual logon: {logon}{_alerts(case)}"
    if case.failures:
        who = _some(case.refused, "accounts") if case.refused else "someone"
        return (
            "unusual",
            f"Unusual failure: {who} failed to log on{_to(case, targets)}{_from(case, sources)}{_alerts(case)}",
        )
    whom = "itself" if len(case.targets) == len(case.sources) == 1 and source == target else targets
    return "unusual", f"Unusual edge: {sources} reached {whom} {oddity}{_alerts(case)}"


def _longest_path(steps: list[Step]) -> list[Step]:
    """The longest chain of successes that goes forward in time and visits no node twice; of equals, the oddest."""
    ending_at: dict[str, list[Step]] = {}
    for step in sorted(steps, key=lambda step: (step.t, step.alert)):
        if step.failed or step.source == step.target:
            continue
        before = ending_at.get(step.source, [])
        chain = [step] if any(hop.source == step.target for hop in before) else [*before, step]
        ending_at[step.target] = max(ending_at.get(step.target, []), chain, key=_weight)
    return max(ending_at.values(), key=_weight, default=[])


def _silent_hops(case: Case) -> Iterator[Step]:
    """The hops that did not alert, between two that did."""
    for source, way in case.ways_in.items():
        onward = next((step for step in case.steps if step.source == source), None)
        if onward and way.weight >= _WAY_IN_WEIGHT and way.nodes[0] in case.targets and source not in case.targets:
            yield Step(way.nodes[0], source, None, False, onward.t, 0.0, onward.alert - 1)


def _way_in(case: Case, path: list[str]) -> list[str]:
    """The hosts before a path: back along hops that alerted, and across those that only a later alert implicates."""
    way: list[str] = []
    before = math.inf
    while True:
        node, seen = (way or path)[0], {*way, *path}
        before = min((step.t for step in case.steps if step.source == node), default=before)
        hops = [s for s in case.steps if s.target == node and s.t <= before and not s.failed and s.source not in seen]
        implied = case.ways_in.get(node)
        if hops:
            way.insert(0, max(hops, key=lambda hop: hop.score).source)
        elif implied and implied.weight >= _WAY_IN_WEIGHT and seen.isdisjoint(implied.nodes):
            known = implied.nodes[0] in case.sources or implied.nodes[0] in case.targets
            way[:0] = implied.nodes[:1] if known else reversed(implied.nodes)
        else:
            return way


def _weight(chain: list[Step]) -> tuple[int, float]:
    return len(chain), sum(hop.score for hop in chain)


def _target_of(case: Case, source: str) -> str | None:
    return next((step.target for step in case.steps if step.source == source != step.target), None)


def _movement(case: Case, hops: list[Step]) -> str:
    middle = [bare(hop.target) for hop in hops[:-1]]
    through = _listed(middle) if len(middle) <= _LISTED else f"{middle[0]} and {len(middle) - 1} more"
    sentence = f"Lateral movement from {bare(hops[0].source)} through {through} to {bare(hops[-1].target)}{_span(case)}"
    named = [(hop.account, hop.source) for hop in hops if hop.account is not None]
    if not named:
        return sentence
    first = named[0][0]
    for account, host in named:
        if account != first:
            return f"{sentence}, changing account from {bare(first)} to {bare(account)} on {bare(host)}"
    return f"{sentence}, as {bare(first)}"


def _scan_with_aftermath(case: Case, first: Step, onward: Step) -> str | None:
    """A wide scan stays a scan if all that follows is one late step, and not by the account that scanned."""
    reached = {step.target for step in case.steps if step.source == first.source}
    alone = case.sources.keys() == {first.source, onward.source} and case.sources[onward.source] == 1
    same_account = onward.account is not None and onward.account == first.account
    if len(reached) < WIDE or not alone or same_account or onward.t - first.t < _AFTERMATH_SECONDS:
        return None
    scanned = {name: count for name, count in case.targets.items() if name != onward.target or name in reached}
    later = f"{_duration(onward.t - first.t)} later one of them, {bare(onward.source)}, reached {bare(onward.target)}"
    return f"Scan: {bare(first.source)} tried {_some(scanned, 'targets')}; {later}"


def _besides(case: Case) -> str:
    """What else a path's incident holds that must not be lost from its sentence."""
    if len(case.refused) >= _MANY:
        return f", with {_some(case.refused, 'accounts')} sprayed{_break_in(case)}"
    if case.failures >= WIDE:
        return f", with at least {case.failures:,} failed logons{_break_in(case)}"
    return f", with {_some(case.targets, 'targets')} in all" if len(case.targets) >= WIDE else ""


def _divergence(case: Case) -> Story:
    leader = commonest(case.sources)
    onsets = _onsets(case, leader)
    sure = {node: alert for node, (alert, _) in onsets.items() if node == leader or case.at_fault[node].plain}
    together = min(sure.values()) + ADJACENT_ROWS
    name = commonest({node: case.sources.get(node, 0) for node, alert in sure.items() if alert <= together})
    neighbors = case.neighbors if name == leader else {}  # most alerts name the leader's
    totals = {node: total for node, (total, _) in neighbors.items() if node != name}
    # One that is named in passing by a few alerts of many is not part of the story.
    least = max(max(totals.values(), default=0.0) / 4, _IN_PASSING * case.count)
    others = [node for node in sorted(totals, key=lambda node: -totals[node]) if totals[node] >= least]
    who = name if name.lower().startswith("series") else f"series {name}"
    if len(others) == 1:
        who += f" and its neighbor {others[0]}"
    elif others:
        who += f" and its {_NUMBERS[len(others)] if len(others) < len(_NUMBERS) else len(others)} neighbors"
    alert, t = _earliest(onsets[node] for node in (name, *others) if node in onsets)
    when = f"{datetime.fromtimestamp(t, UTC):%H:%M} UTC" if t >= _FIRST_DATE else f"time {t:.10g}"
    rows = 1 + (round((case.last - t) / case.step) if case.step else case.last_alert - alert)
    if rows > min(SETTLED, 2 * case.count):
        when += f", with {case.count:,} alerts in {_duration(case.last - t) if t >= _FIRST_DATE else f'{rows:,} rows'}"
    elif rows > 1:
        when += f", for {rows} rows"
    besides = {node: 1 for node in sorted(onsets, key=onsets.__getitem__) if node not in (name, *others)}
    when += f"; so did {_some(besides, 'more series')}" if besides else ""
    return Story("divergence", [name, *others, *besides][:MAX_NEIGHBORS], f"{who} diverged at {when}.")


def _onsets(case: Case, leader: str) -> dict[str, tuple[int, float]]:
    """The series that were at fault plainly or for long, each with the id and time of the first alert to name it."""
    parts = case.at_fault
    onsets = {node: (part.alert, part.t) for node, part in parts.items() if part.plain or 4 * part.alerts >= case.count}
    led = [(step.alert, step.t) for step in case.steps if step.source == leader]
    named = [(parts[leader].alert, parts[leader].t)] if leader in parts else []
    return onsets | {leader: _earliest(led + named or [(case.evidence[0], case.first)])}


def _earliest(onsets: Iterable[tuple[int, float]]) -> tuple[int, float]:
    """Alerts need not come in the order of their times."""
    alerts, times = zip(*onsets, strict=True)
    return min(alerts), min(times)


def _logons(case: Case) -> bool:
    return bool(case.accounts or case.refused)


def _some(tally: dict[str, int], plural: str) -> str:
    if len(tally) <= 2:
        return _listed([bare(name) for name in tally])
    return f"{len(tally)} or more {plural}" if len(tally) >= MAX_NAMES else f"{len(tally)} {plural}"


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _are_accounts(case: Case, tally: dict[str, int]) -> bool:
    """Where a log gives no source or no destination, the account stands in for it."""
    name = commonest(tally)
    return name in case.accounts or name in case.refused


def _from(case: Case, sources: str) -> str:
    at_the_keyboard = case.sources.keys() == case.targets.keys()
    return "" if at_the_keyboard or _are_accounts(case, case.sources) else f" from {sources}"


def _to(case: Case, targets: str) -> str:
    return "" if _are_accounts(case, case.targets) else f" to {targets}"


def _as(case: Case) -> str:
    named = _logons(case) and not _are_accounts(case, case.sources)
    return f" as {_some(case.accounts or case.refused, 'accounts')}" if named else ""


def _refusing(case: Case) -> dict[str, int]:
    """The targets, less those whose steps are all successes; or every target, if that leaves none.

    Once the steps have no room for more failures, such a target stays if it has `_GUESSES` alerts or more.
    """
    failed = [step.target for step in case.steps if step.failed]
    only_entered = {step.target for step in case.steps if not step.failed}.difference(failed)
    if len(failed) >= STEPS_OF_ONE_KIND:
        only_entered = {target for target in only_entered if case.targets.get(target, 0) < _GUESSES}
    return {target: count for target, count in case.targets.items() if target not in only_entered} or case.targets


def _guessed_at(case: Case) -> str:
    span = _duration(case.last_failure - case.first)
    return f"{_to(case, _some(_refusing(case), 'hosts'))} in {span}{_break_in(case)}"


def _break_in(case: Case) -> str:
    """A success elsewhere may well be the everyday work of the source's own user."""
    refusing, successes = _refusing(case), [step for step in case.steps if not step.failed and step.account]
    if got_in := {step.account or "": 1 for step in successes if step.target in refusing}:
        return f", and {_some(got_in, 'accounts')} got in"
    if not successes:
        return ""
    hosts = _some({step.target: 1 for step in successes}, "hosts")
    return f"; {_some(case.accounts, 'accounts')} also logged on to {hosts}"


def _alerts(case: Case) -> str:
    return f" ({case.count:,} alerts{_span(case)})" if case.count > 1 else ""


def _span(case: Case) -> str:
    return f" in {_duration(case.last - case.first)}"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
