"""The detectors for series, by name."""

from oddlink.series.gdn import GDN
from oddlink.series.linear import GRAPH, PCA, ZSCORE

DETECTORS = {"graph": GRAPH, "gdn": GDN, "zscore": ZSCORE, "pca": PCA}
