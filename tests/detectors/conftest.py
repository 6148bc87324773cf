"""A short training of every detector in the catalog, on one small history."""

import functools

import pytest

from oddlink.detectors.catalog import DETECTORS
from oddlink.detectors.contract import TrainingOptions
from oddlink.training.train import train
from tests.conftest import office


@pytest.fixture(scope="session")
def history():
    return office(1150, people=30)


@pytest.fixture(scope="session")
def stream(history):
    """It holds new nodes and tied times, and spans two of TGN's steps."""
    return office(260, seed=1, start=history["t"][-1], people=36)


@pytest.fixture(scope="session")
def bundle_of(history):
    @functools.cache
    def trained(name):
        return train(history, detector=name, options=TrainingOptions(max_edges=20_000 if name == "profile" else 64))

    return trained


@pytest.fixture(params=DETECTORS)
def name(request):
    return request.param


@pytest.fixture
def bundle(name, bundle_of):
    return bundle_of(name)
