"""The errors that a user can cause. Each message names the cause and can be shown as it is.

OddlinkError
├── InputError      a file, a request or an option that cannot be used
│   └── NotFoundError   no such graph, node, alert, incident or mute
├── TrainingError   a history from which nothing useful can be fitted
└── BundleError     a bundle or a stored state that is damaged or does not fit
"""


class OddlinkError(Exception):
    """Any of the errors below."""


class InputError(OddlinkError):
    """A file, a request or an option that cannot be used."""


class NotFoundError(InputError):
    """No such graph, node, alert, incident or mute."""


class TrainingError(OddlinkError):
    """A history from which nothing useful can be fitted."""


class BundleError(OddlinkError):
    """A bundle or a stored state that is damaged or does not fit."""
