"""Alerts made by hand, for the tests of what happens after scoring."""

import itertools

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.result import Alert
from oddlink.settings import Limits
from oddlink.state.state import State

START = 1_772_417_640.0  # 2026-03-02 02:14 UTC
HOUR = 3600.0


def alert(number, source, target, seconds=0.0, **fields):
    fields = {"score": 5.0, "kind": "s-c", "flags": [], "neighbors": [], "arrived": None, "parts": {}, **fields}
    edge = {"u": source, "v": target, "t": START + seconds}
    return Alert(id=number, t=edge["t"], edge=edge, source=source, target=target, threshold=3.0, model="m", **fields)


class Desk:
    """A casebook, and a short way to file alerts in it."""

    def __init__(self, **limits):
        self.state = State()
        self.book = Casebook(self.state, Limits(**limits))
        self._numbers = itertools.count()

    def edge(self, source, target, seconds=0.0, **fields):
        """Returns the alert's incident."""
        filed = alert(next(self._numbers), source, target, seconds, **fields)
        self.book.file(filed)
        return filed.incident

    def logon(self, user, source, target, seconds=0.0, **fields):
        return self.edge(f"host:{source}", f"host:{target}", seconds, account=f"user:{user}", **fields)

    def only(self):
        (incident,) = self.book.incidents().items
        return incident
