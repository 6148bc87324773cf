"""Which incident an alert belongs to.

An alert leaves links on its case, such as "this host was reached", and a later alert joins the cases whose links it
meets. Each link ages on its own, so a busy incident does not keep its old nodes alive. A link belongs to one case at a
time, which lets the index be rebuilt from the cases alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from oddlink.alerting.case import MAX_NAMES, Case, Step
from oddlink.alerting.filed import Filed, neighbors_in

QUIET_SECONDS = 12 * 3600.0
"""The longest pause within a campaign. It is under a day, so that a nightly job does not become one long incident."""
NEAR_SECONDS = 3600.0
"""For links that are often chance, such as a shared target."""
LATE_SECONDS = 2 * 86_400.0
"""A repeat may be stamped this long before its link: one of the hosts that logged them has a wrong clock."""
MAX_SPAN_SECONDS = 7 * 86_400.0
CROWD = 8
CROWD_SECONDS = 600.0
"""`CROWD` sources that alert on one hub within this time are a flood."""
WIDE = 20
"""So many targets are a scan, at any pace."""
QUIET_ROWS = 60
"""For series, whose rows may be a second or a day apart: alerts this near that share a series are one incident."""
ADJACENT_ROWS = 5
"""And so are any this near, since the series most at fault changes from row to row."""
SETTLED = 60
"""Past so many rows an incident has shown its series, and must not take in the new faults of others."""
_MAX_LINKS = 128
"""Of one kind on one case. The one that was met longest ago makes room."""
_REPEATS = _MAX_LINKS
"""From here on, each new link of a source would only push out an older one."""
_SERIES_NEIGHBORS = 3


class Grouping:
    """The links of all cases, by kind and name."""

    def __init__(self, cases: Mapping[int, Case], changed: Callable[[Case], None]) -> None:
        """`changed` is told of a case that lost a link to another."""
        self._cases = cases
        self._changed = changed
        self._owners: defaultdict[str, dict[str, Case]] = defaultdict(dict)
        for case in cases.values():
            for kind, names in case.links.items():
                self._owners[kind].update(dict.fromkeys(names, case))

    def repeated_in(self, alert: Filed) -> Case | None:
        """The case that has had very many alerts like this one from its source, if there is one.

        One more node that such a source touches says as little as one more peer of a hub. So its alert merges no cases
        and leaves no link on its target, which also makes the bulk of a storm quick to file.
        """
        case = self._owner("source", alert.source, alert, LATE_SECONDS, QUIET_SECONDS)
        if case is None or case.sources.get(alert.source, 0) < _REPEATS:
            return None
        before = case.links["source"][alert.source]
        return case if before.failed == alert.failed and (alert.failed or before.account == alert.account) else None

    def cases_of(self, alert: Filed) -> list[Case]:
        """The cases that an alert joins. Where there are several, it shows them to be one."""
        if alert.kind == "series":
            return self._series_cases(alert)
        found: dict[int, Case] = {}
        for case in self._firm_cases(alert):
            if case is not None and (alert.account is None or not _only_share_a_host(alert, case)):
                found[case.id] = case
        if alert.on_path and not any(alert.source in case.targets for case in found.values()):
            behind = (case for case in self._cases_behind(alert) if not _only_share_a_host(alert, case))
            found |= {case.id: case for case in islice(behind, 1)}
        if found:
            return [*found.values()]
        loose = next(filter(None, self._loose_cases(alert)), None)
        return [loose] if loose else self._crowd_at(alert)

    def link(self, case: Case, alert: Filed, step: Step, repeat: bool = False) -> None:
        """Leave an alert's links on the case that has just counted it."""
        if case.series:
            self._put(case, "row", "", step)
            for name in _series_of(alert):
                self._put(case, "series", name, step)
            return
        if len(case.sources) >= CROWD and 2 * case.targets.get(alert.target, 0) > case.count:
            # What one of a flood's many sources does elsewhere deserves an incident of its own.
            self._put(case, "flood", alert.target, step)
            return
        self._put(case, "source", alert.source, step)
        if repeat:
            return
        if case.sources.get(alert.source) == 1 and (way_in := case.links.get("reached", {}).get(alert.source)):
            case.add_step(way_in)
        if alert.source_is_hub:
            self._put(case, "pair", _pair_of(alert), step)
        if alert.account is not None and not alert.account_is_hub:
            self._put(case, "refused" if alert.failed else "account", alert.account, step)
        if not alert.target_is_hub:
            self._put(case, "tried" if alert.failed else "reached", alert.target, step)
        elif case.count == 1:
            case.crowd = [other.id for other in self._opened_at(alert)]
            self._put(case, "opened", alert.target, step)

    def hand_over(self, case: Case, heir: Case) -> None:
        for kind, names in case.links.items():
            for name, step in list(names.items()):
                self._put(heir, kind, name, step)

    def release(self, case: Case) -> None:
        """Let no more alerts join a case."""
        for kind, names in case.links.items():
            for name in names:
                del self._owners[kind][name]
        case.links = {}

    def _firm_cases(self, alert: Filed) -> Iterator[Case | None]:
        """Through the same actor, or the next hop of a path. These links merge cases."""
        case = self._owner("source", alert.source, alert, LATE_SECONDS, QUIET_SECONDS)
        if not alert.source_is_hub:
            yield case
            yield self._owner("reached", alert.source, alert, NEAR_SECONDS, QUIET_SECONDS)
        elif case:
            # Many people act from a jump host. A source that made itself a hub by scanning or spraying is still one.
            before = case.links["source"][alert.source]
            yield case if before.account == alert.account or (before.failed and alert.failed) else None
        if alert.failed:
            # A spray fails every account, and so would merge with every incident.
            return
        if alert.account is not None and not alert.account_is_hub:
            yield self._owner("account", alert.account, alert, QUIET_SECONDS, QUIET_SECONDS)
        if not alert.target_is_hub:
            # The earlier hop of a path may arrive after the later one.
            yield self._owner("source", alert.target, alert, QUIET_SECONDS, 0.0)

    def _cases_behind(self, alert: Filed) -> Iterator[Case]:
        """Those that hold the hop into the alert's source, by its own path evidence.

        That holds on a hub, across a change of account, and after a longer pause than any other link does.
        """
        neighbors = neighbors_in(alert.result)
        origins = [neighbor.node for neighbor in neighbors if neighbor.trail == "origin"]
        for lead in alert.leads(neighbors):
            for kind, name in (("source", lead.node), ("reached", lead.node), ("account", alert.account or "")):
                case = self._owner(kind, name, alert, NEAR_SECONDS, MAX_SPAN_SECONDS)
                # Of the many that a scan has reached, one will do something odd within days.
                if case is None or (len(case.targets) >= WIDE and alert.t - case.last > QUIET_SECONDS):
                    continue
                # A case stops counting targets at some point, and the hop itself may not have alerted.
                holds_hop = alert.source in case.targets or len(case.targets) >= MAX_NAMES
                if alert.account is None:
                    same_actor = _any_in(origins, case)
                else:
                    same_actor = lead.trail == "previous" and alert.account in case.accounts
                if (holds_hop and lead.node in case.sources) or (same_actor and _any_in([lead.node], case)):
                    yield case

    def _loose_cases(self, alert: Filed) -> Iterator[Case | None]:
        """Through any other shared node. The first of these takes an alert that has no firm link.

        A spray or a scan touches so many that, like a hub, it would take in whatever else happens.
        """
        if alert.source_is_hub:
            yield self._owner("pair", _pair_of(alert), alert, LATE_SECONDS, QUIET_SECONDS)
            yield self._owner("source", alert.source, alert, NEAR_SECONDS, NEAR_SECONDS)
        if alert.account is not None and not alert.account_is_hub:
            yield self._owner("account", alert.account, alert, NEAR_SECONDS, NEAR_SECONDS)
            case = self._owner("refused", alert.account, alert, NEAR_SECONDS, NEAR_SECONDS)
            yield case if case and len(case.refused) <= CROWD else None
        yield self._owner("flood", alert.target, alert, CROWD_SECONDS, CROWD_SECONDS)
        if not alert.target_is_hub:
            for kind in ("reached", "tried", "source"):
                case = self._owner(kind, alert.target, alert, NEAR_SECONDS, NEAR_SECONDS)
                yield case if case and len(case.targets) <= CROWD else None

    def _crowd_at(self, alert: Filed) -> list[Case]:
        crowd = self._opened_at(alert) if alert.target_is_hub else []
        return crowd if len(crowd) + 1 >= CROWD else []

    def _opened_at(self, alert: Filed) -> list[Case]:
        """The recent cases that are about this alert's target and nothing else."""
        latest = self._owner("opened", alert.target, alert, CROWD_SECONDS, CROWD_SECONDS)
        if latest is None:
            return []
        cases = (self._cases.get(number) for number in (*latest.crowd, latest.id))
        return [
            case
            for case in cases
            if case and case.links and len(case.targets) == 1 and abs(alert.t - case.first) <= CROWD_SECONDS
        ]

    def _series_cases(self, alert: Filed) -> list[Case]:
        step = alert.blame.step if alert.blame else 0.0

        def within(link: Step, rows: int) -> bool:
            """By time too, since rows of other times may have come between the two."""
            return alert.id - link.alert <= rows or abs(alert.t - link.t) < rows * step

        def near(kind: str, names: list[str], rows: int) -> dict[int, Case]:
            owned = ((self._owners[kind].get(name), name) for name in names)
            return {case.id: case for case, name in owned if case and within(case.links[kind][name], rows)}

        sharing = near("series", _series_of(alert), QUIET_ROWS)
        if alert.blame is not None and alert.blame.apart:
            return list(sharing.values())
        found = near("row", [""], ADJACENT_ROWS) | near("series", [alert.target], QUIET_ROWS) | sharing
        apart = (sharing or alert.new_fault) and any(alert.id - case.evidence[0] > SETTLED for case in found.values())
        return list((sharing if apart else found).values())

    def _owner(self, kind: str, name: str, alert: Filed, before: float, after: float) -> Case | None:
        """The case with this link, if the alert is at most so long before or after it."""
        case = self._owners[kind].get(name)
        if case is None:
            return None
        near = -before <= alert.t - case.links[kind][name].t <= after
        return case if near and alert.t - case.first <= MAX_SPAN_SECONDS else None

    def _put(self, case: Case, kind: str, name: str, step: Step) -> None:
        owners = self._owners[kind]
        if (owner := owners.get(name)) is not None:
            earlier = owner.links[kind].pop(name)
            if owner is not case:
                self._changed(owner)
            elif earlier.t > step.t and not case.series:
                step = earlier
        if (names := case.links.get(kind)) is None:
            names = case.links[kind] = {}
        names[name], owners[name] = step, case
        if len(names) > _MAX_LINKS:
            oldest = next(iter(names))
            del names[oldest], owners[oldest]


def _any_in(nodes: list[str], case: Case) -> bool:
    return any(node in case.sources or node in case.targets for node in nodes)


def _only_share_a_host(alert: Filed, case: Case) -> bool:
    """Whether one is the odd logon of a host's own user, and the other is about someone else on that host."""
    if alert.account is None or alert.failed or alert.source_is_hub:
        return False
    if alert.account in case.accounts or alert.account in case.refused:
        return False
    if alert.source in case.targets and len(case.targets) <= CROWD and alert.t - case.last <= NEAR_SECONDS:
        return False  # too soon after a lone odd logon into the host: that is how its user's account is taken
    return alert.at_home or (case.at_home == case.count and alert.source not in case.targets)


def _pair_of(alert: Filed) -> str:
    return f"{alert.source}\0{alert.target}"


def _series_of(alert: Filed) -> list[str]:
    return [alert.source, *alert.series[:_SERIES_NEIGHBORS], *(alert.blame.fellows if alert.blame else ())]
