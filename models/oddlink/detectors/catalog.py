"""The detectors by name. Each is imported only when it is used, since most need torch."""

import pkgutil
from typing import TYPE_CHECKING

from oddlink.errors import InputError

if TYPE_CHECKING:
    from oddlink.detectors.contract import Detector

DETECTORS = {
    "profile": "oddlink.detectors.profile.detector:Profile",
    "tgn": "oddlink.detectors.tgn:Tgn",
    "cawn": "oddlink.detectors.cawn:Cawn",
    "tcl": "oddlink.detectors.tcl:Tcl",
    "graphmixer": "oddlink.detectors.graphmixer:GraphMixer",
    "dygformer": "oddlink.detectors.dygformer:DyGFormer",
    "edgebank": "oddlink.detectors.edgebank:EdgeBank",
    "edgebank-tw": "oddlink.detectors.edgebank:WindowedEdgeBank",
}


def detector_class(name: str) -> "type[Detector]":
    if name not in DETECTORS:
        raise InputError(f"no detector is called {name!r}; there are {', '.join(DETECTORS)}")
    found: type[Detector] = pkgutil.resolve_name(DETECTORS[name])
    return found
