"""Who works at the company, which machines it has, and who uses which. Accounts and hosts are known by number."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.calendar import DAY, HOUR, Calendar
from oddlink.synthetic.company.draws import popular

DEPARTMENTS = ("it", "eng", "sales", "ops", "fin", "care", "mkt", "hr", "legal", "lab", "buy", "design")
HIRES_A_DAY = 0.2 / 365
"""Per person: a fifth of the staff turns over in a year. As many leave."""
REPLACEMENTS_A_DAY = 1 / (3 * 365)
"""Per workstation: one lasts three years."""
ADMIN_SHARE = 0.015
LEGACY_SHARE = 0.15
"""Of the application servers: those that know only NTLM."""
MOVED_SHARE = 0.25
"""Of the people, who change department in the shift, and of the departments' servers, which are replaced in it."""
_HABIT_WEIGHTS = np.array([8, 4, 6, 1, 4, 2, 1, 0.3, 0.1, 1, 0.3, 0.1])
"""How often people turn to each of their servers, in the order of `Staff._habits`. The last of a kind are so rare that
some are first seen after weeks."""


class Roster:
    """Names, each numbered when it is added."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, names: Iterable[str]) -> Array:
        first = len(self.names)
        self.names.extend(names)
        return np.arange(first, len(self.names))

    def numbered(self, stem: str, count: int) -> Array:
        return self.add(f"{stem}-{number:02}" for number in range(1, count + 1))

    def addresses(self, count: int, random: Generator) -> Array:
        """Places on the internet, from a range that is reserved for tests (RFC 2544)."""
        parts = random.integers((18, 0, 1), (20, 256, 255), (count, 3))
        return self.add(f"198.{a}.{b}.{c}" for a, b, c in parts.tolist())


class Servers:
    """The machines that belong to no one person."""

    def __init__(self, hosts: Roster, sizes: Array, calendar: Calendar, random: Generator) -> None:
        people = int(sizes.sum())
        self.controllers = hosts.numbered("dc", max(2, people // 500))
        self.mail = hosts.numbered("mail", 1 + people // 1000)
        self.printing = hosts.numbered("print", 1 + people // 500)
        self.jump = hosts.numbered("jump", 1 + people // 1000)
        self.terminal = hosts.numbered("ts", 1 + people // 700)
        self.general = hosts.numbered("app", max(4, people // 100))
        singles = hosts.add(f"{role}-01" for role in ("intranet", "vpn", "backup", "monitor", "scan", "patch"))
        self.intranet, self.vpn, self.backup, self.monitor, self.scanner, self.patcher = singles.tolist()

        first = len(hosts.names)
        departments = list(zip(DEPARTMENTS, sizes.tolist(), strict=False))
        self.files = hosts.add(f"fs-{name}" for name, _ in departments)
        self.applications = [hosts.numbered(f"app-{name}", max(2, size // 25)) for name, size in departments]
        self.databases = [hosts.numbered(f"db-{name}", 1 + size // 100) for name, size in departments]
        self.all = np.arange(len(hosts.names))
        """Every server that is there from the first day."""
        self.open = np.concatenate([self.general, self.files, *self.applications])
        """Those that staff may have a reason to use."""
        self.legacy = random.choice(self.open, max(1, round(LEGACY_SHARE * len(self.open))), replace=False)

        departmental = self.all[first:]
        self.retired = random.choice(departmental, round(MOVED_SHARE * len(departmental)), replace=False)
        self.successors = hosts.add([f"{hosts.names[host]}-v2" for host in self.retired])
        self.launched = hosts.numbered("portal", max(1, round(people * calendar.length / 15_000)))
        self.launch_time = random.uniform(0, calendar.end, len(self.launched))
        self.rooms = hosts.numbered("room", max(2, people // 60))


class Staff:
    """One entry a person in each array. A person's number is also that of their everyday account."""

    def __init__(
        self, accounts: Roster, hosts: Roster, servers: Servers, sizes: Array, calendar: Calendar, random: Generator
    ) -> None:
        self.count = count = int(sizes.sum())
        # Numbers have gaps and no order, so that a name does not tell a new hire, or a made-up account, from the rest.
        badges, self.unused_badges = np.split(random.permutation(3 * count) + 1000, [count])
        accounts.add(f"u{badge}" for badge in badges)
        self.department = np.repeat(np.arange(len(sizes)), sizes)
        self.admins = np.arange(max(2, round(ADMIN_SHARE * count)))
        """The first people of the first department."""
        self.admin_accounts = accounts.add(f"adm-u{badge}" for badge in badges[self.admins])

        machines = hosts.add(f"ws-{tag}" for tag in random.permutation(2 * count) + 1000)
        self.workstation, self._replacement = np.split(machines, 2)
        self.replaced = self._day_of_change(REPLACEMENTS_A_DAY, calendar, random)
        hired = self._day_of_change(HIRES_A_DAY, calendar, random)
        self.hired = np.where(np.isfinite(hired), hired, -np.inf)
        self.leaves = self._day_of_change(HIRES_A_DAY, calendar, random)
        self.settled = np.flatnonzero(np.isinf(self.hired) & np.isinf(self.leaves) & np.isinf(self.replaced))
        """Those who are there throughout, at one workstation."""

        self.arrives = random.normal(8.6 * HOUR, 0.8 * HOUR, count)
        self.pace = random.lognormal(-0.08, 0.4, count)
        self.remote_share = random.beta(0.5, 2, count)
        self.overtime_share = random.beta(0.4, 8, count)
        self.uses_terminal = random.random(count) < 0.12
        self.home = hosts.addresses(count, random)
        self.controller = random.choice(servers.controllers, count)
        self.terminal = random.choice(servers.terminal, count)
        self.room = random.integers(len(servers.rooms), size=count)

        self.habits = self._habits(self.department, servers, random)
        """Shape (people, habits): the servers that each one uses."""
        moves = random.random(count) < MOVED_SHARE
        next_department = (self.department + random.integers(1, len(sizes), count)) % len(sizes)
        self.later_habits = np.where(moves[:, None], self._habits(next_department, servers, random), self.habits)
        weights = np.cumsum(_HABIT_WEIGHTS * random.lognormal(0, 0.7, self.habits.shape), axis=1)
        self.habit_shares = weights / weights[:, -1:]
        """Cumulative."""

    def machine(self, person: Array, time: Array) -> Array:
        return np.where(time < self.replaced[person], self.workstation[person], self._replacement[person])

    def employed(self, person: Array, time: Array) -> Array:
        return np.asarray((self.hired[person] <= time) & (time < self.leaves[person]))

    def _day_of_change(self, rate: float, calendar: Calendar, random: Generator) -> Array:
        """For each person, the midnight at which a rare thing happens, or infinity. The admins are spared."""
        day = np.ceil(random.exponential(1 / rate, self.count))
        day[self.admins] = np.inf
        return np.where(day < calendar.length, day * DAY, np.inf)

    def _habits(self, department: Array, servers: Servers, random: Generator) -> Array:
        own = np.empty((self.count, 5), np.int64)
        for number, applications in enumerate(servers.applications):
            members = np.flatnonzero(department == number)
            own[members] = popular(applications, (len(members), own.shape[1]), random)
        return np.column_stack(
            [
                random.choice(servers.mail, self.count),
                np.full(self.count, servers.intranet),
                servers.files[department],
                random.choice(servers.printing, self.count),
                own,
                popular(servers.general, (self.count, 3), random),
            ]
        )


class Company:
    def __init__(self, people: int, calendar: Calendar, shift_time: float, random: Generator) -> None:
        self.calendar = calendar
        self.shift_time = shift_time
        """Of the reorganisation and the migration of servers; infinity for none."""
        self.accounts = Roster()
        self.hosts = Roster()
        departments = int(np.clip(people // 50, 3, len(DEPARTMENTS)))
        sizes = 2 + random.multinomial(people - 2 * departments, random.dirichlet(np.full(departments, 4.0)))
        self.servers = Servers(self.hosts, sizes, calendar, random)
        self.staff = Staff(self.accounts, self.hosts, self.servers, sizes, calendar, random)

    def usual_server(self, person: Array, time: Array, random: Generator) -> Array:
        """A server that each person turns to at that time, out of habit."""
        staff = self.staff
        draw = random.random(len(person))
        habit = sum((draw > shares[person] for shares in staff.habit_shares.T), np.zeros(len(person), np.int8))
        return np.asarray(
            np.where(time < self.shift_time, staff.habits[person, habit], staff.later_habits[person, habit])
        )
