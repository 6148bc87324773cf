"""Raw logs from files and folders, gzipped or not."""

import io
import itertools
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from oddlink.errors import InputError
from oddlink.events.frames import LOGON_FIELDS
from oddlink.events.history import counted
from oddlink.events.logs import framing
from oddlink.events.logs.columns import logon_frame
from oddlink.events.logs.names import Names
from oddlink.events.logs.reader import LogReader
from oddlink.events.logs.shortened import Shortened
from oddlink.events.logs.suggestions import suggested_domains, suggested_hosts
from oddlink.events.logs.tally import Cause, Tally, Verdict
from oddlink.events.options import FileOptions
from oddlink.events.reading.pieces import opened, unzipped
from oddlink.events.reading.roles import is_header
from oddlink.progress import Progress, silent

_BLOCK = 4_000_000
"""Characters read at a time."""
_RECORDS_A_FRAME = 50_000
_HEAD, _HEAD_RECORDS = 200_000, 100
"""The characters, and the records in them, by which a file is known for a raw log."""
_CAUSES_SHOWN = 8


@dataclass
class LogFiles:
    frame: pl.DataFrame
    """The logons, in the order of the files."""
    tallies: dict[Path, Tally]
    not_utf8: list[Path]
    shortened: Shortened

    def formats(self) -> Counter[str]:
        return sum((tally.logons for tally in self.tallies.values()), Counter())

    def passed_over(self, verdict: Verdict) -> list[tuple[Path, Cause]]:
        """Each cause with its count in all the files, and the file where it is first met. The commonest come first."""
        merged: dict[str, tuple[Path, Cause]] = {}
        for path, tally in self.tallies.items():
            for cause in tally.commonest(verdict):
                _, total = merged.setdefault(cause.cause, (path, Cause(cause.cause, 0, cause.line, cause.sample)))
                total.count += cause.count
        return sorted(merged.values(), key=lambda each: -each[1].count)

    def notes(self, shown: int = _CAUSES_SHOWN) -> list[str]:
        """All that a user should hear about the reading."""
        formats = ", ".join(f"{name} {count:,}" for name, count in self.formats().most_common())
        notes = [f"Read {counted(self.frame.height, 'logon')} from {counted(len(self.tallies), 'file')} ({formats})."]
        for verdict in ("ignored", "rejected"):
            if causes := self.passed_over(verdict):
                lines = [f"  {cause.count:,}: {cause.cause} ({path}, line {cause.line:,})" for path, cause in causes]
                total = counted(sum(cause.count for _, cause in causes), "record")
                notes.append("\n".join([f"{verdict.title()} {total}:", *_first_of(lines, shown)]))
        if useless := [f"  {path}: {_why_useless(tally)}" for path, tally in self.tallies.items() if not tally.logons]:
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
        return notes + self.shortened.notes()


def log_files(paths: Iterable[str | Path]) -> list[Path]:
    """Each folder gives way to the files under it, by name, bar hidden ones."""
    files = []
    for path in map(Path, paths):
        under = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else None
        files += [path] if under is None else [file for file in under if not _is_hidden(file.relative_to(path))]
    return list(dict.fromkeys(files))


def is_raw_log(path: Path, naming: dict[str, Any] | None = None) -> bool:
    """Whether the file's first records are a raw log's. Tables of edges and of normalised events are not."""
    with opened(path) as file:
        head = _text(file).read(_HEAD)
    names = Names(naming)
    if framing.is_table(head, names.rules.mapping):
        return True
    records = list(itertools.islice(framing.records(head), _HEAD_RECORDS))
    if len(records) == 1 and isinstance(records[0][1], framing.Damaged):  # the start of one long list in an envelope
        records = list(itertools.islice(framing.records(head[head.find("[") :]), _HEAD_RECORDS))
    reader = LogReader(names, time.time(), timeless=True)
    reader.read(records)
    tally = reader.tally
    if tally.logons["mapped"]:
        return True
    top = records[0][1] if records else None
    if isinstance(top, dict) and is_header([key for key in top if not isinstance(top[key], dict)], FileOptions()):
        return False
    if tally.logons:
        return set(tally.logons) != {"normalised"} or (isinstance(top, dict) and "outcome" not in top)
    return tally.count("ignored") + tally.count("rejected") > 2 * tally.unknown and tally.count("ignored") > 0


def read_logs(
    paths: Iterable[str | Path],
    *,
    format: str | None = None,
    naming: dict[str, Any] | None = None,
    now: float | None = None,
    timeless: bool = False,
    progress: Progress = silent,
) -> LogFiles:
    """Raises InputError if no file holds a logon. `now` gives classic syslog its year; see LogReader for `timeless`."""
    frames, logs = [], LogFiles(pl.DataFrame(), {}, [], Shortened())
    files, names, now = log_files(paths), Names(naming, logs.shortened), time.time() if now is None else now
    sizes = [path.stat().st_size if path.is_file() else 0 for path in files]
    for path, before in zip(files, itertools.accumulate(sizes, initial=0), strict=False):
        reader = LogReader(names, now, format=format, timeless=timeless)
        with opened(path) as file:
            records = _records(_text(file), names, path, logs.not_utf8)
            for record in records:
                reader.read(itertools.chain([record], itertools.islice(records, _RECORDS_A_FRAME)))
                if len(reader.logons) >= _RECORDS_A_FRAME:
                    frames.append(logon_frame(reader.logons))
                    reader.logons = []
                progress("Reading", before + (file.tell() if not file.closed and file.seekable() else 0), sum(sizes))
        frames += [logon_frame(reader.logons)] if reader.logons else []
        logs.tallies[path] = reader.tally
    if not frames:
        raise InputError(_nothing_usable(logs.tallies))
    frame = pl.concat(frames, how="diagonal_relaxed")
    rest = sorted(set(frame.columns) - set(LOGON_FIELDS), key=lambda name: (name != "id", name))
    logs.frame = frame.select(
        *(frame[name] for name in LOGON_FIELDS), *(frame[name] for name in rest if frame[name].count())
    )
    return logs


def _text(file: io.BufferedReader) -> TextIO:
    return io.TextIOWrapper(unzipped(file), encoding="utf-8-sig", errors="replace")


def _records(text: TextIO, names: Names, path: Path, not_utf8: list[Path]) -> Iterator[framing.Numbered]:
    def blocks() -> Iterator[str]:
        while block := text.read(_BLOCK):
            lines = [block + text.readline()]
            for line in iter(text.readline, ""):
                lines.append(line)
                if framing.ends_record(line):
                    break
            block = "".join(lines)
            if "\ufffd" in block and path not in not_utf8:
                not_utf8.append(path)
            yield block

    runs, mapping, line = blocks(), names.rules.mapping, 1
    top = next(runs, "")
    if mapping and framing.is_table(top, mapping):
        yield from framing.rows(
            itertools.chain.from_iterable(map(framing.lines_of, itertools.chain([top], runs))), mapping
        )
        return
    for block in itertools.chain([top], runs):
        yield from framing.records(block, line)
        line += block.count("\n")


def _why_useless(tally: Tally) -> str:
    causes = tally.commonest("rejected", "ignored")
    if not causes:
        return "the file holds no records"
    total = sum(cause.count for cause in causes)
    shown = "; ".join(f"{cause.cause} ({cause.count:,}, first on line {cause.line:,})" for cause in causes[:3])
    advice = ". See --format, or describe the log with --mapping" if tally.unknown == total else ""
    return f"of {counted(total, 'record')}: {shown}{advice}"


def _nothing_usable(tallies: dict[Path, Tally]) -> str:
    lines = [f"{path}: no usable logon; {_why_useless(tally)}" for path, tally in tallies.items()]
    return "\n".join(_first_of(lines, _CAUSES_SHOWN)) or "there are no files to read"


def _first_of(lines: Sequence[str], shown: int) -> list[str]:
    return [*lines[:shown], *([f"  and {len(lines) - shown:,} more"] if len(lines) > shown else [])]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
