"""The detectors for series, by name. Each is imported only when it is used, so that listing them costs nothing."""

import pkgutil
from typing import TYPE_CHECKING

from oddlink.errors import InputError

if TYPE_CHECKING:
    from oddlink.series.detector import Detector

DETECTORS = {
    "graph": "oddlink.series.linear:GRAPH",
    "gdn": "oddlink.series.gdn:GDN",
    "zscore": "oddlink.series.linear:ZSCORE",
    "pca": "oddlink.series.linear:PCA",
}


def detector_named(name: str) -> "Detector":
    if name not in DETECTORS:
        raise InputError(f"there is no detector {name!r} for series: choose {', '.join(DETECTORS)}")
    found: Detector = pkgutil.resolve_name(DETECTORS[name])
    return found
