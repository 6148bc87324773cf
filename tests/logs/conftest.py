import pytest

from tests.command import oddlink
from tests.incidents.receivers import alertmanager
from tests.logs import written
from tests.service import Service

HISTORY = 6000
SEEDED = ("windows", "ecs", "ocsf", "normalised", "hec", "otlp", "otlp-json", "default")
"""Graphs that start from the one bundle."""


@pytest.fixture(scope="session")
def log_bundle(tmp_path_factory):
    """Trained on a raw log, with a rule for names that it has to carry."""
    folder = tmp_path_factory.mktemp("logs")
    (folder / "history.json").write_text(written.lines(map(written.nxlog, written.made(HISTORY))))
    (folder / "names.toml").write_text('[hosts]\nws0 = "10.1.0.1"\n')
    oddlink(
        "train", folder / "history.json", "--names", folder / "names.toml", "--epochs", 1, "--out", folder / "bundle"
    )
    return folder / "bundle"


@pytest.fixture(scope="session")
def log_receiver(tmp_path_factory):
    with alertmanager(tmp_path_factory.mktemp("receiver")) as manager:
        manager.start()
        yield manager


@pytest.fixture(scope="session")
def log_service(log_bundle, log_receiver):
    options = [word for graph in SEEDED for word in ("--model", f"{graph}={log_bundle}")]
    options += ["--ingest-token", "for-site-b-only@site-b", "--alertmanager-url", log_receiver.url]
    with Service(*options, token="for-every-graph") as service:
        yield service
