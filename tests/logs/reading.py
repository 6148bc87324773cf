"""A reader in one call."""

from datetime import UTC, datetime

from oddlink.events.logs.names import Names
from oddlink.events.logs.reader import LogReader
from tests.logs.written import lines

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()


def at(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def read(*records, naming=None, now=NOW, text=None, **options):
    reader = LogReader(Names(naming), now, **options)
    reader.read_text(lines(records) if text is None else text)
    return reader


def one(record, **options):
    reader = read(record, **options)
    assert len(reader.logons) == 1, reader.tally
    return reader.logons[0]


def parties(logon):
    return logon.user, logon.source, logon.destination, logon.failed


def why(record, fate, **options):
    """The cause for which the one record was passed over."""
    reader = read(record, **options)
    assert not reader.logons
    [cause] = reader.tally.commonest(fate)
    return cause.cause
