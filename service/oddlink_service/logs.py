"""The service's log: one JSON object a line on standard error. JSON escapes whatever a name holds."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime

_OF_EVERY_RECORD = {*vars(logging.makeLogRecord({})), "message", "color_message", "taskName"}
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_SHORTEST_SECRET = 6
"""A shorter one would blank ordinary words, and where it did so would give it away."""


class JsonLines(logging.Formatter):
    """What is given as `extra` becomes fields. No secret is logged on purpose; any that slips in is blanked."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        super().__init__()
        self._secrets = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _OF_EVERY_RECORD},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: self._shown(value) for name, value in fields.items()})

    def _shown(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _URL_PASSWORD.sub("***@", text)


def start_logging(level: str, secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines(secrets))
    # Libraries stay at warnings: below that they log URLs, headers and frames, which hold tokens and names.
    logging.basicConfig(level=max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()]), handlers=[handler])
    for package in ("oddlink", "oddlink_service"):
        logging.getLogger(package).setLevel(level.upper())
    logging.captureWarnings(True)
