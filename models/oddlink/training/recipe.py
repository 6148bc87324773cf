"""All that a user chooses about training, checked before any history is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from oddlink.bundle import Bundle
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import TrainingOptions
from oddlink.events.batch import Column
from oddlink.events.frames import EDGE_FIELDS
from oddlink.events.history import FileHistory
from oddlink.history_scores import scorer_of
from oddlink.progress import Progress
from oddlink.settings import Limits, Threshold
from oddlink.training.train import train


@dataclass(frozen=True)
class Recipe:
    detector: str
    options: TrainingOptions
    like: Bundle | None
    limits: Limits
    threshold: Threshold
    columns: list[Column] | None
    """The message that the history is to be read as, where `like` fixes it."""
    naming: dict[str, Any] | None

    @classmethod
    def of(
        cls,
        detector: str,
        options: TrainingOptions,
        like: Bundle | None,
        limits: Mapping[str, int],
        threshold: Threshold | None,
    ) -> Self:
        """A limit or threshold that is not given is that of `like`, or else the default."""
        detector_class(detector)
        if like is None:
            return cls(detector, options, None, Limits(**limits), threshold or Threshold(), None, None)
        earlier = scorer_of(like)
        graph = earlier.describe()
        merged = Limits(**{**msgspec.structs.asdict(graph.limits), **limits})
        return cls(detector, options, like, merged, threshold or graph.rule, earlier.columns, earlier.naming)

    def train(self, history: FileHistory, progress: Progress) -> Bundle:
        bundle = train(
            history.ordered,
            detector=self.detector,
            options=self.options,
            like=self.like,
            limits=self.limits,
            threshold=self.threshold,
            naming=history.naming,
            progress=progress,
        )
        fields = {column.role: column.name for column in history.columns if column.role in EDGE_FIELDS}
        return replace(bundle, training=bundle.training | {"fields": fields}) if fields else bundle
