"""One graph: its state, and all that can be done to it. The trainer, `oddlink score` and the service share this."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from oddlink.alerting.casebook import MAX_PAIRS, Casebook
from oddlink.alerting.explanation import NOT_FILED, explain_rows
from oddlink.alerting.filed import alerts_of
from oddlink.alerting.incidents import AlertQuery, Incident
from oddlink.alerting.judge import Judged
from oddlink.alerting.result import Explain
from oddlink.alerting.verdicts import apply_verdict
from oddlink.bundle import Bundle, Model
from oddlink.commands import AddMute, Command, Erase, Freeze, RemoveMute, SetThreshold, SetVerdict
from oddlink.compiled import Array
from oddlink.detectors.contract import Fitted
from oddlink.errors import BundleError
from oddlink.events.batch import Batch, Column, EdgeBatch, pack_numbers
from oddlink.graph.description import GraphInfo, NodeInfo
from oddlink.graph.encoding import Encoder, Encoding
from oddlink.graph.hashing import hash_text
from oddlink.graph.recent_ids import RecentIds
from oddlink.offline import score_frame
from oddlink.overview import describe_node, find_nodes
from oddlink.passes import Passes, model_of, settings_of
from oddlink.progress import Progress, silent
from oddlink.scores import EdgeScores
from oddlink.settings import Limits, Threshold
from oddlink.state.state import State

_REPLACE = "replace the memory to use it (--replace-memory, ?replace_memory=true)"


class _Standing(msgspec.Struct):
    """What stays with a graph whichever bundle it is given."""

    limits: Limits
    accepted: int = 0


class GraphScorer:
    """Scores depend only on the state that it was given and on the batches and commands since. One caller at a time."""

    def __init__(self, state: State) -> None:
        self.state = state
        settings_of(Model.in_state(state))
        self._standings = state.ledger("graph", _Standing)
        self._standing = self._standings["graph"]
        self._take_up_model()
        self._ids = RecentIds(state, self._standing.limits.ids)
        self.casebook = Casebook(state, self._standing.limits, lambda: self.passes.directory.now)

    @classmethod
    def new(cls, model: Model, limits: Limits, threshold: Threshold) -> Self:
        """A graph that remembers nothing yet."""
        state = State()
        model.put_in(state)
        state.ledger("graph", _Standing).put("graph", _Standing(limits), 0)
        scorer = cls(state)
        scorer.apply(SetThreshold(threshold))
        return scorer

    @classmethod
    def cold(
        cls, limits: Limits = Limits(), threshold: Threshold = Threshold(), naming: dict[str, Any] | None = None
    ) -> Self:
        """A graph with no bundle, which scores with the parts that need no training."""
        return cls.new(model_of("profile", Fitted({}, {}, {}), 0, Encoder(Encoding()), naming), limits, threshold)

    def _take_up_model(self) -> None:
        self.model = Model.in_state(self.state)
        self.passes = Passes(self.state, self.model, self._standing.limits)
        self.columns: list[Column] | None = self.passes.settings.message.columns
        self.naming = self.passes.settings.naming
        self.model_name = "cold" if self.passes.cold else self.model.name
        self._flags = ["warming"] if self.passes.cold else []

    def score(
        self,
        batch: Batch,
        *,
        learn: bool = True,
        explain: Explain = "alerts",
        hide_ties: bool = False,
        record: bool = True,
        before_filing: Callable[[EdgeScores], None] | None = None,
    ) -> EdgeScores:
        """Score each row, then learn it. Without `learn` nothing changes; without `record` no alert is filed.

        `before_filing` is given the finished scores of a batch that has alerts, so that a reply need not wait for that.
        """
        return self.judge(
            batch, learn=learn, explain=explain, hide_ties=hide_ties, record=record, before_filing=before_filing
        )[0]

    def judge(
        self,
        batch: Batch,
        *,
        learn: bool,
        explain: Explain,
        hide_ties: bool,
        record: bool,
        before_filing: Callable[[EdgeScores], None] | None = None,
    ) -> tuple[EdgeScores, Judged]:
        """As `score`, and with every row's judgement."""
        sifted = self._ids.sift(batch) if learn else None
        duplicate = sifted.duplicate if sifted else np.zeros(len(batch), bool)
        order = np.flatnonzero(~duplicate) if sifted else np.arange(len(batch))
        judged = self.passes.run(batch, order, learn=learn, hide_ties=hide_ties, localize_all=explain == "all")
        score, alert = judged.judgements["score"].copy(), judged.judgements["alert"].copy()
        scores = EdgeScores(score, alert, duplicate, passed=alert, flags=self._flags, model=self.model_name)
        if sifted:
            self._ids.settle(sifted, score)
        if explain == "all" or (np.count_nonzero(alert) and (record or explain == "alerts")):
            self._explain(batch, judged, order, explain == "all", scores, learn and record)
        if learn:
            self._standing.accepted += len(order)
            self._standings.put("graph", self._standing, self.state.position)
        if scores.alerts:
            if before_filing:
                before_filing(scores)
            self.casebook.file_all(scores.alerts)
        return scores, judged

    def score_frame(
        self, frame: pl.DataFrame, *, hide_ties: bool = False, record: bool = False, progress: Progress = silent
    ) -> pl.DataFrame:
        """Score and learn a frame's rows in their order. See `oddlink.offline`."""
        judge = partial(self.judge, learn=True, explain="none", hide_ties=hide_ties, record=record)
        return score_frame(judge, frame, hide_ties, progress)

    def _explain(self, batch: Batch, judged: Judged, order: Array, whole: bool, scores: EdgeScores, file: bool) -> None:
        """Withhold the alerts that are muted, put alerts or the `whole` batch into words, and list those to `file`."""
        passed = np.flatnonzero(scores.passed)
        numbers = self._standing.accepted + np.searchsorted(order, passed)
        alerts = alerts_of(batch, judged.judgements, passed, numbers, self.model_name) if len(passed) else []
        muted, alert_ids = np.zeros(len(batch), bool), np.full(len(batch), NOT_FILED)
        if self.casebook.has_mutes:
            muted[passed] = list(map(self.casebook.muted, alerts))
        scores.alert = scores.passed & ~muted
        if file:
            alert_ids[passed] = np.where(muted[passed], NOT_FILED, numbers)
        rows = order if whole else passed
        scores.rows = rows.tolist()
        scores.written = explain_rows(
            batch, judged, self.passes.directory, rows, muted[rows], alert_ids[rows], self.passes.cold
        )
        if file and alerts:
            for alert, place in zip(alerts, np.searchsorted(rows, passed).tolist(), strict=True):
                alert.result = scores.written[place]
            scores.alerts = list(compress(alerts, scores.alert[passed].tolist()))

    def check(self, command: Command) -> None:
        """Raise what `apply` would, and change nothing."""
        self.casebook.check(command)

    def apply(self, command: Command) -> object:
        self.check(command)
        match command:
            case AddMute() | RemoveMute() | SetVerdict():
                answer = self.casebook.apply(command)
                if isinstance(answer, Incident):
                    query = AlertQuery(incident=answer.id, limit=MAX_PAIRS)
                    alerts = self.casebook.alerts(query).items if answer.verdict == "benign" else []
                    apply_verdict(answer, alerts, self.passes.directory, self.passes.judge)
                return answer
            case Freeze():
                self.passes.directory.frozen = command.frozen
            case SetThreshold():
                self.passes.judge.set_threshold(command.threshold)
            case Erase():
                self.casebook.erase(command.node)
                if slot := self.passes.directory.slot_of(command.node):
                    self.passes.detector.erase(slot, int(hash_text(command.node)))
                    self.passes.directory.erase(slot)
        return None

    def check_roll_out(self, bundle: Bundle, replace_memory: bool) -> None:
        """Raise what `roll_out` would, and change nothing."""
        self._incoming(bundle, replace_memory)

    def roll_out(self, bundle: Bundle, replace_memory: bool) -> None:
        """Switch to a bundle's model. Memory stays, or is the bundle's; alerts, mutes, ids and settings always stay."""
        incoming = self._incoming(bundle, replace_memory)
        threshold, frozen = self.passes.judge.threshold, self.passes.directory.frozen
        if replace_memory:
            self.state.take_tables(incoming.state, keep="ids")
        else:
            self.passes.judge.adopt_calibration(incoming.passes.judge)
        bundle.model.put_in(self.state)
        self._take_up_model()
        self.apply(SetThreshold(threshold))
        self.apply(Freeze(frozen))

    def _incoming(self, bundle: Bundle, replace_memory: bool) -> "GraphScorer":
        incoming = GraphScorer(bundle.state())
        if replace_memory:
            return incoming
        if self.passes.cold:
            obstacle = "the graph has had no bundle so far"
        elif bundle.model.detector != self.model.detector:
            obstacle = f"the graph's memory is {self.model.detector}'s, and the bundle is {bundle.model.detector}"
        elif not self.passes.detector.keeps_memory:
            obstacle = f"{self.model.detector}'s memory holds only under the weights that made it"
        elif incoming.passes.settings.detector.get("sizes") != self.passes.settings.detector.get("sizes"):
            obstacle = "its network has other sizes"
        elif incoming.passes.settings.message_fingerprint != self.passes.settings.message_fingerprint:
            obstacle = "it encodes messages in another way (train it with --like and the bundle that is served)"
        else:
            return incoming
        raise BundleError(f"this bundle cannot take over the live memory: {obstacle}; {_REPLACE}")

    def describe(self) -> GraphInfo:
        directory, judge = self.passes.directory, self.passes.judge
        (nodes, pairs), evicted = directory.census["live"].tolist(), directory.census["evicted"].tolist()
        return GraphInfo(
            edges=self._standing.accepted,
            nodes=nodes,
            pairs=pairs,
            evicted_nodes=evicted[0],
            evicted_pairs=evicted[1],
            model=self.model_name,
            threshold=round(judge.level, 4),
            rule=judge.threshold,
            limits=self._standing.limits,
            warming=self.passes.cold,
            frozen=directory.frozen,
            drift=round(judge.drift, 3),
            time=directory.now,
        )

    def node(self, name: str, limit: int = 100) -> NodeInfo:
        return describe_node(self.passes, name, limit)

    def find_nodes(self, text: str, limit: int = 20) -> list[str]:
        return find_nodes(self.passes, text, limit)

    def warm_up(self) -> None:
        """Load or compile every kernel, so that no request waits for one."""
        batch = EdgeBatch(t=pack_numbers([0.0]), u=b"u\0", v=b"v\0", ids=b"id\0")
        self.score(batch, learn=False, explain="all")
        scratch = GraphScorer.cold()
        scratch.score(batch)
        scratch.node("u")
        scratch.passes.directory.pair_of("u", "v", 0)
        scratch.apply(Erase("u"))
