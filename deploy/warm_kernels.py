"""Compile the kernels while the image is built, so that a container is ready in seconds."""

from oddlink.detectors.contract import TrainingOptions
from oddlink.scorer import GraphScorer
from oddlink.synthetic.company.simulation import simulate
from oddlink.training.train import train

GraphScorer.cold().warm_up()
bundle = train(simulate(users=20, days=7, attacks=False), options=TrainingOptions(epochs=1))
GraphScorer(bundle.state()).warm_up()
