"""Who sits at which machine, and when."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.calendar import DAY, HOUR, MINUTE
from oddlink.synthetic.company.draws import every_pair, some
from oddlink.synthetic.company.organisation import Company

ABSENCE = 0.03
"""Of single working days."""
HOLIDAY = 0.07
"""Of whole weeks."""
AWAY = 0.06
"""Of remote sittings: from a hotel or a train, at an address never seen before."""
MEETING_ROOM = 0.03
"""Of days at the office: the person logs on to a meeting room's PC."""
BORROWED_MACHINE = 0.004
"""Of days at the office: the person logs on to a colleague's workstation."""
IN_OFFICE = -1


class Sittings(NamedTuple):
    """Stretches of work at one machine."""

    person: Array
    begin: Array
    length: Array
    host: Array
    address: Array
    """Where on the internet the person is, or `IN_OFFICE`."""

    def take(self, rows: Array) -> "Sittings":
        return Sittings(*(column[rows] for column in self))

    def moments(self, random: Generator) -> Array:
        """A time within each."""
        return np.asarray(self.begin + self.length * random.random(len(self.begin)))


def working_days(company: Company, random: Generator) -> Sittings:
    """Each person's working days, at their own machine, in the office or not."""
    staff, calendar = company.staff, company.calendar
    person, day = every_pair(np.arange(staff.count), calendar.workdays)
    week = (day + calendar.first.weekday()) // 7
    on_holiday = random.random((staff.count, calendar.length // 7 + 2)) < HOLIDAY
    present = staff.employed(person, day * DAY) & ~on_holiday[person, week] & (random.random(len(day)) > ABSENCE)
    person, day = person[present], day[present]
    begin = day * DAY + random.normal(staff.arrives[person], 25 * MINUTE)
    length = random.normal(8.5 * HOUR, 0.9 * HOUR, len(day)).clip(3 * HOUR)
    remote = random.random(len(day)) < staff.remote_share[person]
    address = np.where(remote, _addresses(company, person, random), IN_OFFICE)
    return Sittings(person, begin, length, staff.machine(person, begin), address)


def overtime(company: Company, random: Generator) -> Sittings:
    """An hour or so from home: on a weekday's evening, or at any waking hour of the weekend."""
    staff, calendar = company.staff, company.calendar
    person, day = every_pair(np.arange(staff.count), calendar.days)
    rows = some(len(day), staff.overtime_share[person] * staff.employed(person, day * DAY), random)
    person, day = person[rows], day[rows]
    begin = day * DAY + random.uniform(np.where(calendar.is_workday(day), 19, 8), 23.5) * HOUR
    length = random.lognormal(np.log(HOUR), 0.6, len(day))
    return Sittings(person, begin, length, staff.machine(person, begin), _addresses(company, person, random))


def visits(company: Company, days: Sittings, random: Generator) -> Sittings:
    """Short stays at a meeting room's PC, most often a near one, or at a colleague's workstation."""
    staff, rooms = company.staff, company.servers.rooms
    office = days.take(days.address == IN_OFFICE)
    stays = office.take(some(len(office.person), MEETING_ROOM + BORROWED_MACHINE, random))
    count = len(stays.person)
    begin = stays.moments(random)
    room = rooms[(staff.room[stays.person] + random.geometric(0.6, count)) % len(rooms)]
    # People are numbered by department, so a near number is a near desk.
    colleague = (stays.person + random.integers(1, 6, count)) % staff.count
    borrows = random.random(count) < BORROWED_MACHINE / (MEETING_ROOM + BORROWED_MACHINE)
    host = np.where(borrows & staff.employed(colleague, begin), staff.machine(colleague, begin), room)
    return stays._replace(begin=begin, length=random.uniform(10 * MINUTE, HOUR, count), host=host)


def together(*parts: Sittings) -> Sittings:
    return Sittings(*map(np.concatenate, zip(*parts, strict=True)))


def _addresses(company: Company, person: Array, random: Generator) -> Array:
    address: Array = company.staff.home[person]
    away = some(len(person), AWAY, random)
    address[away] = company.hosts.addresses(len(away), random)
    return address
