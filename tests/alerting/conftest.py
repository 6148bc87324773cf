import pytest

from oddlink.scorer import GraphScorer
from oddlink.training.bundle import Bundle


@pytest.fixture
def graph(edge_bundle):
    return GraphScorer(Bundle.load(edge_bundle).state())


@pytest.fixture
def logons(logon_bundle):
    return GraphScorer(Bundle.load(logon_bundle).state())
