import pytest


@pytest.fixture(scope="session")
def start(logon_history):
    """A time just after the history that `logon_bundle` was trained on."""
    return float(logon_history["time"].max()) + 60
