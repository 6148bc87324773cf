import pytest

from oddlink.bundle import Bundle
from oddlink.scorer import GraphScorer


@pytest.fixture
def graph(edge_bundle):
    return GraphScorer(Bundle.load(edge_bundle).state())


@pytest.fixture
def logons(logon_bundle):
    return GraphScorer(Bundle.load(logon_bundle).state())
