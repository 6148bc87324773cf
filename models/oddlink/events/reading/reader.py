"""Pieces of tables become one history. Files and frames both come this way, so the same checks hold for both."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddlink.errors import InputError
from oddlink.events.batch import Column
from oddlink.events.frames import EDGE_FIELDS, LOGON_FIELDS, is_label
from oddlink.events.history import ColumnReading, FileHistory, describe_bad_rows
from oddlink.events.logs.names import Names
from oddlink.events.options import FileOptions
from oddlink.events.reading import fields
from oddlink.events.reading.cells import as_text, decimal_mark
from oddlink.events.reading.faults import Faults
from oddlink.events.reading.gathered import Gathered
from oddlink.events.reading.message import Message, MessageColumn, values
from oddlink.events.reading.pieces import NESTED, Hints, Piece
from oddlink.events.reading.roles import Roles, folded, is_header, matches

_NAMES_LISTED = 8


class Reader:
    def __init__(
        self,
        options: FileOptions,
        columns: Sequence[Column] | None,
        naming: dict[str, Any] | None,
        text: Sequence[str] = (),
    ) -> None:
        """`columns` are the bundle's, if there is one. `text` names columns known to be categorical."""
        if options.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {options.decimal!r}")
        self.options, self.naming = options, naming
        self._message = Message(options, columns, text)
        self._listed = None if columns is None else [column.name for column in columns]
        self._times = fields.Times(options.time_format, options.counts_seconds)
        self._gathered = Gathered()
        self._readings: dict[str, MessageColumn | ColumnReading] = {}
        self._logons: bool | None = None
        self.notes: list[str] = []

    def hints(self) -> Hints:
        """For one table."""
        return Hints(self.options.header, lambda cells: is_header(cells, self.options), listed=self._listed)

    def add(self, source: str, pieces: Iterable[Piece], hints: Hints, *, from_logs: bool = False) -> None:
        """Take in one table. The columns and names of raw logs are already as they should be."""
        roles: Roles | None = None
        mark = self.options.decimal
        parts: dict[str, MessageColumn | None] = {}
        for piece in pieces:
            if not piece.cells.width:
                self._add_unreadable(source, piece)
                continue
            names = piece.cells.columns
            if roles is None:
                options = FileOptions(m=self.options.m) if from_logs else self.options
                roles = self._roles(names, piece.headed, options)
            roles.meet(names)
            taken = set(roles.fields.values())
            for name in names:
                if name not in parts and name not in taken:
                    parts[name] = self._part(piece.cells[name], names, roles)
            self._readings |= {name: ColumnReading(name, field) for field, name in roles.fields.items()}
            clock = roles.fields["time" if roles.logons else "t"]
            numeric = [clock, *(name for name, part in parts.items() if part and part.kind != "categorical")]
            text = [piece.cells[name] for name in numeric if name in piece.untyped]
            mark = mark or decimal_mark((column for column in text if column.dtype == pl.String), piece.semicolons)
            self._add_piece(source, piece, roles, parts, mark, from_logs)
            parsed = {name for name, part in parts.items() if part and part.kind == "numeric"}
            hints.floats = parsed if piece.parses_floats(mark) else set()

    def _roles(self, names: list[str], headed: bool, options: FileOptions) -> Roles:
        roles = Roles(names, headed, options, self._listed or ())
        if self._logons not in (None, roles.logons):
            this, other = ("logons", "plain edges") if roles.logons else ("plain edges", "logons")
            raise InputError(f"this file holds {this}, and the files before it {other}")
        self._logons = roles.logons
        if roles.prefixes:
            self.notes.append("As in JODIE's data, users are named user:ID, and items item:ID.")
        return roles

    def _part(self, cells: pl.Series, names: list[str], roles: Roles) -> MessageColumn | None:
        part = roles.reason_to_leave_out(cells.name) or self._message.column(cells, names)
        if isinstance(part, str):
            role, why = ("label", "") if cells.name.startswith("label_") else ("left out", part)
            self._readings[cells.name] = ColumnReading(cells.name.removeprefix(NESTED), role, why)
            return None
        self._readings[part.name] = part
        return part

    def _add_unreadable(self, source: str, piece: Piece) -> None:
        faults = Faults((fault.row, fault.cause) for fault in piece.faults)
        self._times.add(pl.repeat(None, len(piece.lines), dtype=pl.Float64, eager=True), None)
        self._gathered.add(source, piece.lines, {}, faults)

    def _add_piece(
        self,
        source: str,
        piece: Piece,
        roles: Roles,
        parts: dict[str, MessageColumn | None],
        mark: str | None,
        from_logs: bool,
    ) -> None:
        used = {*roles.fields.values(), *(name for name, part in parts.items() if part)}
        faults = Faults(
            (row, cause if column is None else f"{column.removeprefix(NESTED)}: {cause}")
            for row, column, cause in piece.faults
            if column is None or column in used
        )
        absent = pl.repeat(None, len(piece.lines), dtype=pl.String, eager=True)
        cells = {field: piece.cells.get_column(name, default=absent) for field, name in roles.fields.items()}
        stamps = cells["time" if roles.logons else "t"]
        day = next((column for column in piece.cells if folded(column.name) == "date"), None)
        self._times.add(stamps if day is None else fields.with_day(stamps, day), mark)
        columns = self._logon(cells, absent, faults, from_logs) if roles.logons else _edge(cells, roles, faults)
        if "id" in cells:
            columns["id"] = fields.names(cells["id"], "id", faults)
        if "label" in cells:
            columns["label"], attacks = fields.labels(cells["label"])
            columns |= {} if attacks is None else {"label_name": attacks}
        if "label_name" in cells:
            columns["label_name"] = as_text(cells["label_name"])
        for column in piece.cells:
            if part := parts.get(column.name):
                found = values(part, column, column.name in piece.untyped, mark, faults)
                columns[part.name] = found if part.name not in columns else _either(columns[part.name], found)
            elif column.name.startswith("label_") and column.name not in used and not column.dtype.is_nested():
                columns.setdefault(column.name, as_text(column))
        self._gathered.add(source, piece.lines, columns, faults)

    def _logon(
        self, cells: dict[str, pl.Series], absent: pl.Series, faults: Faults, from_logs: bool
    ) -> dict[str, pl.Series]:
        rules = Names(self.naming)
        columns = {}
        for end, rule in (("user", rules.given_user), ("source", rules.given_host), ("destination", rules.given_host)):
            text = fields.names(cells.get(end, absent), end, faults)
            columns[end] = text if from_logs else fields.renamed(text, rule)
        ends = sum(column.is_not_null().to_numpy().astype(np.int8) for column in columns.values())
        faults.add(np.asarray(ends) < 2, "user, source, destination", "at least two are needed")
        outcome = cells.get("outcome", absent.fill_null("success").alias("outcome"))
        return columns | {"outcome": fields.outcomes(outcome, faults)}

    def misjudged(self) -> list[str]:
        """The columns taken for numeric by their first rows that are not."""
        return [column.name for column in self._message.columns.values() if column.misjudged]

    def finish(self) -> FileHistory:
        gathered = self._gathered
        if not gathered.rows:
            raise InputError("there are no rows to read")
        clock = "time" if self._logons else "t"
        t = self._times.finish(clock, time.time(), gathered.faults)
        bad = gathered.bad_rows()
        if bad.height == gathered.rows:
            raise InputError(f"no row is valid. {describe_bad_rows(bad, gathered.rows)}")
        self._check_options()
        rows = np.delete(np.arange(gathered.rows), bad["row"].to_numpy())
        moved = 0 if self.options.keep_order else int((t[rows] < np.maximum.accumulate(t[rows])).sum())
        if moved:
            rows = rows[np.argsort(t[rows], kind="stable")]
        # Column by column, so that the history is never in memory twice.
        order, columns = pl.Series(rows, dtype=pl.get_index_type()), []
        for name, dtype in self._schema().items():
            column = pl.Series(name, t, nan_to_null=True) if name == clock else gathered.take(name, dtype)
            if name not in self._message.columns:
                bad = bad.with_columns(column.gather(bad["row"]))
            column = column.rechunk()
            columns.append(column.gather(order) if moved or bad.height else column)
        naming = self.naming if self._logons else None
        return FileHistory(pl.DataFrame(columns), rows, bad, moved, self._account(), self._notes(), naming)

    def _schema(self) -> dict[str, pl.DataType]:
        there = self._gathered.names()
        names = [*(LOGON_FIELDS if self._logons else EDGE_FIELDS), *(name for name in there if name == "id")]
        schema: dict[str, pl.DataType] = {name: pl.String() for name in names}
        for column in self._message.columns.values():
            if column.kind:
                schema[column.name] = pl.Float64() if column.kind == "numeric" else pl.String()
        return schema | {name: pl.Int8() if name == "label" else pl.String() for name in there if is_label(name)}

    def _check_options(self) -> None:
        names = [reading.name for reading in self._readings.values()]
        options = self.options
        for option, patterns in (("m", options.m), ("categorical", options.categorical), ("numeric", options.numeric)):
            for pattern in patterns or ():
                if not (pattern.isdecimal() or any(matches(name, [pattern]) for name in names)):
                    raise InputError(f"--{option} {pattern}: there is no such column among {_listed(names)}")

    def _account(self) -> list[ColumnReading]:
        account = []
        for reading in self._readings.values():
            if isinstance(reading, MessageColumn):
                why = reading.why if reading.kind else "it has no values"
                reading = ColumnReading(reading.name, reading.kind or "left out", why)
            account.append(reading)
        return sorted(account, key=lambda each: (each.role == "left out", each.role in ("numeric", "categorical")))

    def _notes(self) -> list[str]:
        notes = list(dict.fromkeys(self.notes))
        readings = self._account()
        if missing := [name for name in self._message.columns if name not in self._message.met]:
            notes.append(f"The bundle's message has {_listed(missing)}, and the input does not: read as no value.")
        if extra := [each.name for each in readings if each.why == "not in the bundle"]:
            notes.append(f"The input has {_listed(extra)}, and the bundle's message does not: left out.")
        if self._logons and not any(each.role == "outcome" for each in readings):
            notes.append("There is no outcome column: every logon counts as a success.")
        return notes


def _edge(cells: dict[str, pl.Series], roles: Roles, faults: Faults) -> dict[str, pl.Series]:
    columns = {}
    for end in ("u", "v"):
        text = roles.prefixes[end] + as_text(cells[end]) if roles.prefixes else cells[end]
        columns[end] = fields.names(text, end, faults)
        faults.add(columns[end].is_null(), end, "is missing")
    return columns


def _either(first: pl.Series, second: pl.Series) -> pl.Series:
    """Some records have a value beside their ends, and others inside their message."""
    return first.fill_null(second) if first.count() else second


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(map(repr, names[:_NAMES_LISTED])) + (f" and {more} more" if more > 0 else "")
