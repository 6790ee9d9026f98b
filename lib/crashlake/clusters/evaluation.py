"""The paper's Table 6, and pooled against per-cluster models on the same test rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from crashlake.clusters.cases import CLUSTER, DRAW, GROUP, OUTCOME, OWN, POOLED, SPLIT, labelled
from crashlake.clusters.scenario_model import model_name
from crashlake.clusters.scenarios import Scenarios
from crashlake.clusters.tables import PER_CLUSTER_MODEL, POOLED_MODEL
from crashlake.learning.encoding import numbers
from crashlake.learning.metrics import Scores, bootstrap_differences, comparable
from crashlake.learning.splits import SPLITS, TEST, VALIDATION
from crashlake.learning.weights import WEIGHT

BOOTSTRAP_ROWS = 30_000
BOOTSTRAP_GROUPS = 500
CURVE_POINTS = 100
# A threshold that is tuned on fewer positive rows than this is mostly noise.
TUNING_POSITIVES = 10
# Above this many rows, margins are rounded to keep their tally small.
EXACT_ROWS, MARGIN_STEP = 1_000_000, 1 / 256

Metric = tuple[str, str, str, float]


@dataclass(frozen=True)
class Evaluation:
    """Both models' scores on all rows, and on those of each cluster (None stands for all)."""

    fit: Scenarios
    tallies: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, fit: Scenarios) -> "Evaluation":
        is_large = fit.census.rows(*SPLITS) > EXACT_ROWS

        def count(table: pa.Table) -> pa.Table:
            table = table.select([CLUSTER, SPLIT, OUTCOME, WEIGHT, POOLED, OWN])
            table = table.filter(labelled(table, *SPLITS))
            parts = []
            for margin in (POOLED, OWN):
                values = numbers(table[margin])
                columns = {name: table[name] for name in (CLUSTER, SPLIT, OUTCOME)} | {
                    "is_own": np.full(len(table), margin == OWN),
                    "margin": np.round(values / MARGIN_STEP) * MARGIN_STEP if is_large else values,
                    "weight": table[WEIGHT],
                }
                parts.append(pa.table(columns))
            return pa.concat_tables(parts)

        tally = fit.scored.tally(count).to_pandas(strings_to_categorical=True)
        return cls(fit, {POOLED: tally[~tally["is_own"]], OWN: tally[tally["is_own"]]})

    def scores(self, margin: str, cluster: int | None, split: str) -> Scores:
        rows = self.tallies[margin]
        chosen = rows[SPLIT] == split
        rows = rows[chosen if cluster is None else chosen & (rows[CLUSTER] == cluster)]
        return Scores.of(rows[OUTCOME], expit(rows["margin"].to_numpy()), rows["weight"])

    def metrics(self) -> Iterator[Metric]:
        """Model, split, metric and value. Metrics that are undefined are left out."""
        for name, margin, cluster in self._models():
            # Under rebalancing, the paper's 0.5 belongs on the scale that the trees were grown on.
            thresholds = {"": float(expit(-self.fit.model.shift)), "tuned_": self._tune(margin, cluster)}
            for split in SPLITS:
                scores = self.scores(margin, cluster, split)
                values = {"rows": self.fit.census.rows(split, cluster=cluster)} | scores.ranking()
                for prefix, threshold in thresholds.items():
                    decisions = {"threshold": threshold} | scores.decisions(threshold)
                    values |= {prefix + metric: value for metric, value in decisions.items()}
                yield from ((name, split, m, float(v)) for m, v in values.items() if not np.isnan(v))

    def differences(self, seed: int) -> Iterator[Metric]:
        """Per-cluster less pooled on the same test rows, with a 95% bootstrap interval."""
        sample, share = self._bootstrap_rows()
        for name, margin, cluster in self._models():
            rows = sample if cluster is None else sample[sample[CLUSTER] == cluster]
            if margin == POOLED or rows[OUTCOME].nunique() < 2:
                continue
            ours, theirs = (comparable(self.scores(side, cluster, TEST)) for side in (OWN, POOLED))
            # The spread in a sample of the groups shrinks with the square root of its share.
            for metric, (low, high) in _spreads(rows, seed).items():
                difference = ours[metric] - theirs[metric]
                for suffix, offset in (("", 0), ("_low", low), ("_high", high)):
                    yield name, TEST, f"{metric}_difference{suffix}", difference + offset * share**0.5

    def curves(self) -> pd.DataFrame:
        """Points of the precision-recall and calibration curves on test rows."""
        curves = []
        for name, margin, cluster in self._models():
            scores = self.scores(margin, cluster, TEST)
            if not scores.positives.any():
                continue
            precision, recall = scores.precision_recall()
            steps = np.linspace(0, recall[-1], CURVE_POINTS + 1)[1:]
            points, bins = np.unique(np.searchsorted(recall, steps)), scores.calibration()
            for curve, x, y in (
                ("precision_recall", recall[points], precision[points]),
                ("calibration", bins["predicted"], bins["observed"]),
            ):
                columns = {"model": name, "curve": curve, "point": np.arange(len(x)), "x": x, "y": y}
                curves.append(pd.DataFrame(columns))
        return pd.concat(curves, ignore_index=True)

    def _bootstrap_rows(self) -> tuple[pd.DataFrame, float]:
        """A sample of the test rows, and the share of the groups that it comes from.

        Where groups are few and large, enough of them are kept and their rows are thinned.
        """

        def lowest_groups(table: pa.Table) -> pa.Table:
            groups = np.unique(table[GROUP].to_numpy()[labelled(table, TEST)])
            return pa.table({GROUP: groups[:BOOTSTRAP_GROUPS]})

        share = group_share = min(1.0, BOOTSTRAP_ROWS / self.fit.census.rows(TEST))
        if share < 1:
            groups = np.unique(self.fit.scored.collect(lowest_groups)[GROUP].to_numpy())[:BOOTSTRAP_GROUPS]
            group_share = max(share, float(groups[-1])) if len(groups) == BOOTSTRAP_GROUPS else 1.0

        def draw(table: pa.Table) -> pa.Table:
            chosen = (table[GROUP].to_numpy() <= group_share) & (
                table[DRAW].to_numpy() <= share / group_share
            )
            columns = table.select([CLUSTER, OUTCOME, OWN, POOLED, WEIGHT, GROUP, DRAW])
            return columns.filter(chosen & labelled(table, TEST))

        return self.fit.scored.collect(draw).sort_by(DRAW).to_pandas(), group_share

    def _models(self) -> Iterator[tuple[str, str, int | None]]:
        yield POOLED_MODEL, POOLED, None
        yield PER_CLUSTER_MODEL, OWN, None
        for cluster in self.fit.clusters:
            yield model_name(cluster), OWN, cluster
            yield f"{POOLED_MODEL}_on_{model_name(cluster)}", POOLED, cluster

    def _tune(self, margin: str, cluster: int | None) -> float:
        if self.fit.census.rows(VALIDATION, cluster=cluster, outcome=True) < TUNING_POSITIVES:
            cluster = None
        return self.scores(margin, cluster, VALIDATION).best_threshold()


def _spreads(rows: pd.DataFrame, seed: int) -> dict[str, tuple[float, ...]]:
    """How far the 2.5th and 97.5th percentiles of each resampled difference lie from its value."""
    labels, weights = rows[OUTCOME].to_numpy(bool), rows[WEIGHT].to_numpy()
    own, pooled = (expit(rows[side].to_numpy()) for side in (OWN, POOLED))
    ours, theirs = (comparable(Scores.of(labels, side, weights)) for side in (own, pooled))
    if (own == pooled).all():
        return dict.fromkeys(ours, (0.0, 0.0))
    resampled = bootstrap_differences(labels, own, pooled, weights, rows[GROUP].to_numpy(), seed)
    return {
        metric: tuple(resampled[metric].quantile([0.025, 0.975]) - (ours[metric] - theirs[metric]))
        for metric in ours
    }
