"""Records become logons. Files and requests both come this way, so the same log gives the same logons."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from oddlink.errors import InputError
from oddlink.events.batch import Column
from oddlink.events.logs import framing
from oddlink.events.logs.catalog import FORMATS, formats_named
from oddlink.events.logs.envelopes import Wrapped, unwrapped
from oddlink.events.logs.fields import Record
from oddlink.events.logs.fingerprints import Fingerprints
from oddlink.events.logs.logon import Context, Format, Logon, Reading
from oddlink.events.logs.names import Names, checked
from oddlink.events.logs.tally import Fate, Tally
from oddlink.events.times import check_time

_DEEPEST = 8
"""Envelopes inside one another."""


class TooManyRecordsError(InputError):
    """More records than the reader was told to take."""


class PassedOver(NamedTuple):
    """A record that gave no logon, and how many logons came before it."""

    before: int
    fate: Fate
    cause: str


class LogReader:
    """Of one file or request. It gathers `logons`, and in `tally` what became of every record.

    `columns` are the bundle's message. A logon with no time is rejected unless `timeless`. With `most`, each record
    that is passed over is listed too, and more records than that raise TooManyRecordsError.
    """

    def __init__(
        self,
        names: Names,
        now: float,
        *,
        format: str | None = None,
        columns: Sequence[Column] | None = None,
        timeless: bool = False,
        most: int | None = None,
    ) -> None:
        self._formats = formats_named(format)
        if names.rules.mapping is None:
            if list(self._formats) == ["mapped"]:
                raise InputError("the format `mapped` needs a mapping file: give --mapping")
            self._formats = {name: each for name, each in self._formats.items() if name != "mapped"}
        self._of_objects = [(name, f.is_object, f.read_object) for name, f in self._formats.items() if f.is_object]
        self._of_lines = [(name, f.is_line, f.read_line) for name, f in self._formats.items() if f.is_line]
        self.context = Context(names, now, None if columns is None else {each.name: each.kind for each in columns})
        self._timeless, self._most = timeless, most
        self._fingerprints = Fingerprints()
        self._line = 0
        self.records = 0
        self.logons: list[Logon] = []
        self.passed_over: list[PassedOver] = []
        self.tally = Tally()

    def read_text(self, text: str) -> None:
        mapping = self.context.names.rules.mapping
        if mapping and "mapped" in self._formats and framing.is_table(text, mapping):
            self.read(framing.rows(framing.lines_of(text), mapping))
        else:
            self.read(framing.records(text))

    def read(self, records: Iterable[framing.Numbered]) -> None:
        for self._line, record in records:
            self._read(record, 0)

    def _read(self, record: Any, depth: int, fields: Record | None = None) -> None:
        kind, context = type(record), self.context
        for name, knows, read in self._of_objects if kind is dict else self._of_lines if kind is str else ():
            if knows(record, context):
                try:
                    self._take(name, read(record, context), record)  # type: ignore[misc]
                except TooManyRecordsError:
                    raise
                except InputError as error:
                    self._pass_over("rejected", str(error), record)
                return
        if depth < _DEEPEST and (wrapped := self._inside(record)):
            self._read_wrapped(wrapped, depth + 1)
        elif fields and self._format_of(fields, self._formats):
            self._read(fields, depth + 1)
        elif kind is framing.Damaged:
            self._pass_over("rejected", record.cause, record.text)
        else:
            self._pass_over_unknown(record, depth)

    def _inside(self, record: Any) -> Wrapped | None:
        envelope = self.context.envelope
        if type(record) is dict:
            return unwrapped(record, envelope)
        if type(record) is list or (type(record) is str and record.startswith("{")):
            return Wrapped(record, envelope)
        return record if type(record) is Wrapped else None

    def _read_wrapped(self, wrapped: Wrapped, depth: int) -> None:
        content, envelope, fields = wrapped
        if type(content) is str:
            # A message is one record. Cutting it at its line ends would let whoever wrote part of it forge another.
            is_json = content.lstrip()[:1] == "{"
            content = [record for _, record in framing.records(content)] if is_json else content.strip()
        inner = content if type(content) is list else [content]
        outer, self.context.envelope = self.context.envelope, envelope if len(inner) == 1 else envelope._replace(id="")
        for record in inner:
            self._read(record, depth, fields)
        self.context.envelope = outer

    def _take(self, format: str, reading: Reading, record: object) -> None:
        if isinstance(reading, str):
            self._pass_over("ignored", reading, record)
            return
        logon, context = reading, self.context
        if not (logon.user and (logon.source or logon.destination)) and not (logon.source and logon.destination):
            self._pass_over("ignored", "a logon that names fewer than two of user, source and destination", record)
            return
        logon.id = logon.id or context.envelope.id
        if not logon.id and format != "normalised":
            logon.id = self._fingerprints.of(logon, record)
        if logon.time is None:
            logon.time = context.time(context.envelope.time)
        if logon.time is not None:
            try:
                check_time(logon.time, context.now)
            except InputError as error:
                raise InputError(f"time: {error}") from None
        elif not self._timeless:
            raise InputError("time: the record has none")
        checked("id", logon.id)
        if format != "normalised":
            if logon.failed is None:
                logon.attributes["outcome_stated"] = "no"
            if "$" in logon.user and logon.user.partition("@")[0].endswith("$"):
                logon.attributes["account"] = "machine"
        self.records += 1
        self.tally.logons[format] += logon.repeats
        if logon.repeats == 1:
            self.logons.append(logon)
        elif logon.id:
            self.logons += (msgspec.structs.replace(logon, id=f"{logon.id[:200]}:{n}") for n in range(logon.repeats))
        else:
            self.logons += itertools.repeat(logon, logon.repeats)
        self._check_count()

    def _pass_over_unknown(self, record: object, depth: int) -> None:
        self.tally.unknown += 1
        what = "a line" if isinstance(record, str) else "an object"
        if not isinstance(record, dict | str):
            self._pass_over("rejected", "neither a JSON object nor a line of text", record)
        elif other := self._format_of(record, FORMATS):
            self._pass_over("ignored", f"{what} in the format {other}, not {next(iter(self._formats))}", record)
        elif isinstance(record, dict):
            keys = ", ".join(key[:30] for key in itertools.islice(record, 6)) or "none"
            advice = "an edge and not a logon" if record.keys() >= {"u", "v"} else "a mapping file can describe it"
            self._pass_over("ignored", f"an object in no known format (keys: {keys}): {advice}", record)
        elif depth:
            self._pass_over("ignored", "a message in no known format", record)
        elif "\0" in record:
            self._pass_over("rejected", "not text in UTF-8: save UTF-16 as UTF-8, and export .evtx as JSON", record)
        else:
            self._pass_over("rejected", "a line that is neither JSON nor in a known format", record)

    def _format_of(self, record: Record | str, formats: dict[str, Format]) -> str | None:
        for name, each in formats.items():
            if isinstance(record, str):
                if each.is_line and each.is_line(record, self.context):
                    return name
            elif each.is_object and each.is_object(record, self.context):
                return name
        return None

    def _pass_over(self, fate: Fate, cause: str, record: object) -> None:
        self.records += 1
        self.tally.pass_over(fate, cause, self._line, record)
        if self._most is not None:
            self.passed_over.append(PassedOver(len(self.logons), fate, cause))
            self._check_count()

    def _check_count(self) -> None:
        if self._most is not None and len(self.logons) + len(self.passed_over) > self._most:
            raise TooManyRecordsError(f"the request holds more than {self._most:,} records: send smaller batches")
