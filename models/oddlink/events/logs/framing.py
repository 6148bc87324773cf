"""Text cut into records: JSON objects, arrays, objects back to back, XML events, lines, or rows of a mapped CSV log.

A damaged record costs only itself: reading starts again at the next one.
"""

import csv
import io
import itertools
import re
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

import msgspec

from oddlink.errors import InputError
from oddlink.events.logs.rules import Mapping


class Damaged(NamedTuple):
    """Text that should be a record, and is not."""

    cause: str
    text: str


Numbered = tuple[int, object]
"""The line on which a record starts, and the record: a JSON value, a line of text, or `Damaged`."""

_json = msgspec.json.Decoder()
_undecoded, _undecoded_items = msgspec.json.Decoder(msgspec.Raw), msgspec.json.Decoder(list[msgspec.Raw])
_LONG_LINE = 65_536
"""Its records are decoded one at a time: that is nearly twice as fast, and lets other threads run in between."""
_NOT_JSON = (msgspec.DecodeError, RecursionError, ValueError)
_JSON_START = re.compile(r'[ \t\ufeff]*+(?:[,\[\]][\s,\[\]]*+(?:\{|"|$)|\{)')
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff]*+")
# Before Python 3.11.5, as on Debian 12, a possessive repeat of a group matches wrongly unless the group is atomic.
_TO_NEXT_BRACE = re.compile(r'(?>[^"{}\n]++|"(?>[^"\\\n]++|\\.)*+"?|\n(?=[\s"}\]]))*+([{}\n]|\Z)')
"""Past strings, and past the ends of lines that are followed by more of the same object."""
_STRING = re.compile(r'"(?>[^"\\\n]++|\\.)*+"')
_UP_TO_OBJECT = re.compile(r"[^{\n]*+")
_XML_START = re.compile(r"(?>[\s\ufeff]++|<\?xml[^<>]*+>|</?Events>)*+")
"""What Windows puts round its events."""
_XML_EVENT, _XML_END = re.compile(r"<Event[\s>]"), re.compile(r"</Event>|(?=<Event[\s>])|\Z")
_XML_TAG = re.compile(r"</?[A-Z]")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER, _HEAD = 50, 100_000


def records(text: str, line: int = 1) -> Iterator[Numbered]:
    """Each record of the text, whose first line has this number."""
    position, size = 0, len(text)
    while position < size:
        end = text.find("\n", position)
        end = size if end < 0 else end
        content = text[position:end]
        if content[:1] == "{" or _JSON_START.match(content):
            try:
                values = (_json if len(content) < _LONG_LINE else _undecoded).decode_lines(content)
            except _NOT_JSON:
                position, line = yield from _one_by_one(text, position, line)
                continue
            for value in values:
                if type(value) is msgspec.Raw:
                    yield from ((line, item) for item in _in_turn(value))
                elif type(value) is list:
                    yield from ((line, item) for item in value)
                else:
                    yield line, value
        elif content := content.strip(" \t\r\0\ufeff"):
            if content.startswith(("<Event", "</Events", "<?xml")):
                before = position
                position, line = yield from _xml_events(text, position, line)
                if position > before:
                    continue
            yield line, content
        position, line = end + 1, line + 1


def _in_turn(value: msgspec.Raw) -> Iterator[object]:
    return map(_decoded, _undecoded_items.decode(value) if memoryview(value)[0] == ord("[") else [value])


def _decoded(value: str | msgspec.Raw) -> object:
    try:
        return _json.decode(value)
    except _NOT_JSON as error:
        cause = re.sub(r"^JSON is malformed: | \(byte \d+\)$", "", str(error))
        text = value if isinstance(value, str) else bytes(value).decode()
        return Damaged(f"not valid JSON: {cause[:1].lower()}{cause[1:]}", text)


def _one_by_one(text: str, position: int, line: int) -> Generator[Numbered, None, tuple[int, int]]:
    """JSON that spans lines or is damaged, up to the next line that can stand alone. Gives the place reached."""
    entered = position
    while True:
        start = _BETWEEN_RECORDS.match(text, position).end()  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        if start == len(text) or (start > entered and text[start - 1] == "\n"):
            return start, line
        position = _end_of_value(text, start)
        yield line, _decoded(text[start:position])
        line += text.count("\n", start, position)


def _end_of_value(text: str, start: int) -> int:
    """Where an object closes, or else where the next record begins."""
    if text[start] != "{":
        found = _STRING.match(text, start) or _UP_TO_OBJECT.match(text, start)
        return found.end()  # type: ignore[union-attr]
    depth = 0
    for found in _TO_NEXT_BRACE.finditer(text, start):
        mark, place = found[1], found.start(1)
        if mark == "}":
            depth -= 1
            if depth == 0:
                return place + 1
            continue
        before = text[max(start, place - 64) : place].rstrip()
        if mark == "{":
            if before.endswith("}"):
                return place
            depth += 1
        elif not before.endswith(("[", "},")):
            return place
    return len(text)


def _xml_events(text: str, position: int, line: int) -> Generator[Numbered, None, tuple[int, int]]:
    """Events that span lines, or share one as Event Viewer saves them. Gives the place reached."""
    while True:
        start = _XML_START.match(text, position).end()  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        if not _XML_EVENT.match(text, start):
            return start, line
        end = _XML_END.search(text, start + 1)
        assert end is not None
        position = end.end()
        if end[0]:
            yield line, text[start:position]
        else:
            position = start + len(text[start:position].partition("\n")[0])
            yield line, Damaged("an XML event that is cut short", text[start:position])
        line += text.count("\n", start, position)


def ends_record(line: str) -> bool:
    """Whether text can be cut after this line."""
    if _XML_TAG.match(line):
        return line.rstrip().endswith("</Event>")
    return not line[0].isspace() and not line.rstrip().endswith(("{", "[", ","))


def lines_of(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def rows(lines: Iterable[str], mapping: Mapping) -> Iterator[Numbered]:
    """The rows of a CSV log as objects, by the mapping's columns or else by the header that names its fields."""
    lines = iter(lines)
    first_line, content, delimiter, columns = _header(lines, mapping)
    above = first_line - 1 if mapping.columns else first_line
    reader = csv.reader(itertools.chain([content] if mapping.columns else [], lines), delimiter=delimiter)
    while True:
        line = above + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield line, Damaged(f"not valid CSV: {error}", "")
            continue
        if not any(cells) or [cell.lower() for cell in cells] == [column.lower() for column in columns]:
            continue
        if len(cells) < len(columns) - columns.count("") or any(cells[len(columns) :]):
            yield line, Damaged(f"{len(cells)} cells in a row of {len(columns)} columns", delimiter.join(cells))
        else:
            yield line, dict(zip(columns, cells, strict=False))


def _header(lines: Iterator[str], mapping: Mapping) -> tuple[int, str, str, list[str]]:
    """The header, or the first row if the mapping names the columns: its number, its text, the delimiter, the names."""
    spelled = {name.lower(): name for name in mapping.fields()}
    for line, content in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = [cell.strip(' "\r\n\ufeff') for cell in content.split(delimiter)]
            if mapping.columns:
                if len(cells) >= len(mapping.columns):
                    return line, content, delimiter, mapping.columns
                continue
            columns = [spelled.get(cell.lower(), cell) for cell in cells]
            if all(set(choices) & set(columns) for choices in mapping.main_fields()):
                return line, content, delimiter, columns
    wanted = mapping.columns or [choices[0] for choices in mapping.main_fields()]
    raise InputError(f"none of the first {_LINES_ABOVE_HEADER} lines has the mapping's columns: {', '.join(wanted)}")


def is_table(head: str, mapping: Mapping | None) -> bool:
    """Whether text that begins like this is the mapping's CSV log."""
    if mapping is None or _JSON_START.match(head[:_HEAD].lstrip().partition("\n")[0]):
        return False
    try:
        _header(lines_of(head[:_HEAD]), mapping)
    except InputError:
        return False
    return True
