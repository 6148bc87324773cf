"""What was read from files of raw logs, and all that a user should hear about it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from oddlink.events.frames import LOGON_FIELDS
from oddlink.events.history import counted
from oddlink.events.logs.rules import Mapping, listed
from oddlink.events.logs.shortened import Shortened
from oddlink.events.logs.suggestions import suggested_domains, suggested_hosts
from oddlink.events.logs.tally import Cause, Fate, Tally

_CAUSES_SHOWN = 8


@dataclass
class LogFiles:
    frame: pl.DataFrame
    """The logons, in the order of the files."""
    tallies: dict[Path, Tally]
    not_utf8: list[Path]
    shortened: Shortened
    mapping: Mapping | None
    naming: dict[str, Any]
    """The rules that the logs were read by."""

    def formats(self) -> Counter[str]:
        return sum((tally.logons for tally in self.tallies.values()), Counter())

    def passed_over(self, fate: Fate) -> list[tuple[Path, Cause]]:
        """Each cause with its count in all the files, and the file where it is first met. The commonest come first."""
        merged: dict[str, tuple[Path, Cause]] = {}
        for path, tally in self.tallies.items():
            for cause in tally.commonest(fate):
                _, total = merged.setdefault(cause.cause, (path, Cause(cause.cause, 0, cause.line, cause.sample)))
                total.count += cause.count
        return sorted(merged.values(), key=lambda each: -each[1].count)

    def notes(self, shown: int = _CAUSES_SHOWN) -> list[str]:
        """All that a user should hear about the reading."""
        formats = ", ".join(f"{name} {count:,}" for name, count in self.formats().most_common())
        notes = [f"Read {counted(self.frame.height, 'logon')} from {counted(len(self.tallies), 'file')} ({formats})."]
        for fate in ("ignored", "rejected"):
            if causes := self.passed_over(fate):
                lines = [f"  {cause.count:,}: {cause.cause} ({path}, line {cause.line:,})" for path, cause in causes]
                total = counted(sum(cause.count for _, cause in causes), "record")
                notes.append("\n".join([f"{fate.title()} {total}:", *_first_of(lines, shown)]))
        barren = {path: tally for path, tally in self.tallies.items() if not tally.logons}
        if useless := [f"  {path}: {_why_useless(tally, self.mapping)}" for path, tally in barren.items()]:
            notes.append("\n".join([f"No logon in {counted(len(useless), 'file')}:", *_first_of(useless, shown)]))
        hosts, domains = suggested_hosts(self.frame), suggested_domains(self.frame)
        examples = [
            f"{others[0]} seems to be {name}" for table in (hosts, domains) for name, others in [*table.items()][:1]
        ]
        if examples:
            notes.append(
                f"{counted(len(hosts), 'host')} and {counted(len(domains), 'domain')} have more than one name "
                f"({'; '.join(examples)}). `oddlink convert --suggest-names FILE` writes the rules that join them."
            )
        notes += [f"{path} is not all UTF-8: what is not was read as \ufffd." for path in self.not_utf8[:shown]]
        return notes + self.shortened.notes() + self._never_given()

    def _never_given(self) -> list[str]:
        """A misspelt field of the mapping reads as empty, and a logon with no outcome as a success."""
        if self.mapping is None or set(self.formats()) != {"mapped"}:
            return []
        given = {column.name for column in self.frame if column.count()} - {"outcome"}
        if "outcome_stated" not in given or self.frame["outcome_stated"].has_nulls():
            given.add("outcome")
        fields = {name: getattr(self.mapping, name) for name in (*LOGON_FIELDS, "id")} | self.mapping.attributes
        return [
            f"No logon has a value in {' or '.join(listed(paths))}, the mapping's field for {name}: check its spelling."
            for name, paths in fields.items()
            if paths and name not in given
        ]


def _why_useless(tally: Tally, mapping: Mapping | None) -> str:
    causes = tally.commonest("rejected", "ignored")
    if not causes:
        return "the file holds no records"
    total = sum(cause.count for cause in causes)
    shown = "; ".join(f"{cause.cause} ({cause.count:,}, first on line {cause.line:,})" for cause in causes[:3])
    advice = "See --format, or describe the log with --mapping"
    if mapping:
        advice = f"The mapping looks for the fields {', '.join(paths[0] for paths in mapping.main_fields())}"
    return f"of {counted(total, 'record')}: {shown}" + (f". {advice}" if tally.unknown == total else "")


def nothing_usable(tallies: dict[Path, Tally], mapping: Mapping | None) -> str:
    lines = [f"{path}: no usable logon; {_why_useless(tally, mapping)}" for path, tally in tallies.items()]
    return "\n".join(_first_of(lines, _CAUSES_SHOWN)) or "there are no files to read"


def _first_of(lines: Sequence[str], shown: int) -> list[str]:
    return [*lines[:shown], *([f"  and {len(lines) - shown:,} more"] if len(lines) > shown else [])]
