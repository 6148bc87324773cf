"""Small histories, the streams that follow them, and bundles trained on them."""

import numpy as np
import polars as pl
import pytest

from oddlink.detectors.contract import TrainingOptions
from oddlink.synthetic.company.simulation import midnight, simulate
from oddlink.training.train import train

QUICK = TrainingOptions(max_edges=200_000)
START = 1_735_689_600.0


def office(edges, seed=0, start=START, people=60):
    """People who mostly reach their own three servers, each in their own way, every half minute or so."""
    random = np.random.default_rng(seed)
    u = random.integers(people, size=edges)
    v = np.where(random.random(edges) < 0.995, u // 3 + random.integers(3, size=edges), random.integers(40, size=edges))
    return pl.DataFrame(
        {
            "u": [f"person-{number}" for number in u],
            "v": [f"server-{number}" for number in v],
            "t": start + np.cumsum(random.exponential(30, edges).round()),
            "auth": np.where(u % 4 == 0, "ntlm", "kerberos"),
            "bytes": np.exp(random.normal(5 + u % 5, 0.3)).round(),
        }
    )


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def edge_history():
    return office(6000)


@pytest.fixture(scope="session")
def edge_stream(edge_history):
    """The next 2,000 edges. In the middle of them a stranger scans thirty servers."""
    normal = office(1970, seed=1, start=edge_history["t"][-1])
    scan = pl.DataFrame(
        {
            "u": ["stranger"] * 30,
            "v": [f"server-{number}" for number in range(30)],
            "t": normal["t"][1000] + np.arange(30.0),
            "auth": ["telnet"] * 30,
            "bytes": [1e6] * 30,
        }
    )
    return pl.concat([normal, scan]).sort("t", maintain_order=True)


@pytest.fixture(scope="session")
def edge_bundle(edge_history, tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge-bundle")
    train(edge_history, options=QUICK).save(folder)
    return folder


@pytest.fixture(scope="session")
def company():
    return simulate(users=60, days=14, seed=0, attacks_from=9)


@pytest.fixture(scope="session")
def logon_history(company):
    return company.filter(pl.col("time") < midnight(9))


@pytest.fixture(scope="session")
def logon_stream(company):
    """Five days, with labelled campaigns."""
    return company.filter(pl.col("time") >= midnight(9))


@pytest.fixture(scope="session")
def logon_bundle(logon_history, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logon-bundle")
    train(logon_history, options=QUICK).save(folder)
    return folder
