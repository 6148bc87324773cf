import pytest

from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import drifting_apart, metrics
from oddlink.series.train import train
from tests.series.cases import DAY, FAULT, PAST


@pytest.fixture(scope="session")
def made():
    """Three groups of four series."""
    return metrics(PAST + 2000, 12, day=DAY)


@pytest.fixture(scope="session")
def past(made):
    return made[:PAST]


@pytest.fixture(scope="session")
def calm(made):
    return made[PAST:]


@pytest.fixture(scope="session")
def later(made):
    return drifting_apart(made, 0, 1, slice(PAST + FAULT.start, PAST + FAULT.stop))[PAST : PAST + 700]


@pytest.fixture(scope="session")
def bundle(past):
    return train(past)


@pytest.fixture(scope="session")
def folder(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("series-bundle")
    bundle.save(folder)
    return folder


@pytest.fixture
def scorer(bundle):
    return SeriesScorer(bundle.state())
