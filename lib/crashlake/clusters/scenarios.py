"""The method from end to end: cluster, boost on all rows, then boost within each cluster."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession

from crashlake.clusters.cases import CLUSTER, DISTANCE, OUTCOME, OWN, POOLED, in_split, labelled
from crashlake.clusters.census import Census
from crashlake.clusters.clustering import Clustering
from crashlake.clusters.scenario_model import ScenarioModel
from crashlake.clusters.search import fit_prototypes
from crashlake.clusters.settings import ClusterSettings
from crashlake.clusters.training import Trainer
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.encoding import numbers
from crashlake.learning.shards import Shards
from crashlake.learning.splits import TEST, TRAIN, VALIDATION
from crashlake.learning.totals import Sums
from crashlake.learning.weights import WEIGHT, describe, measure


@dataclass(frozen=True)
class Scenarios:
    """A fitted study."""

    model: ScenarioModel
    cost_curve: pd.DataFrame
    scored: Shards
    """The cases, with their cluster, distance and both margins."""
    census: Census
    notes: dict[int, str]
    """For each cluster that uses the pooled model, the reason."""

    @property
    def clusters(self) -> list[int]:
        return sorted(self.model.clustering.numbers)


def fit_scenarios(
    cases: Shards,
    categorical: Collection[str],
    settings: ClusterSettings,
    *,
    spark: SparkSession | None = None,
    previous: Clustering | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Scenarios:
    """Fit the rows of `select_cases`."""
    measure(cases)
    census = Census.take(cases, by=[])
    if obstacle := census.obstacle(None, least_rows=1):
        raise CrashlakeError(
            f"Cannot model `{settings.outcome}`: the study has {obstacle}. Check the outcome and the filters."
        )
    progress("clustering")
    with cases.map(lambda table: table.filter(~in_split(table, TEST))) as seen:
        summary = describe(seen, settings.features, categorical)
        features = settings.cluster_features or settings.features
        search = fit_prototypes(
            seen, features, categorical, settings.clustering, settings.seed, summary=summary
        )
    encoder = summary.encoder()
    clustering = search.clustering(first_number=1)
    if previous is not None:
        clustering = clustering.numbered_like(previous)

    progress("training the pooled model")
    trainer = Trainer(spark, settings, encoder, *_weighting(census, settings.rebalance))
    pooled = trainer.train(cases, census.rows(TRAIN, VALIDATION))
    share = settings.continued_share if settings.cluster_models == "continued" else None
    model = ScenarioModel(clustering, encoder, pooled, {}, share, trainer.shift)

    progress("training a model for each cluster")
    placed = cases.map(_placer(model))
    census = Census.take(placed, by=[CLUSTER])
    model, notes = _add_cluster_models(model, placed, census, trainer)
    return Scenarios(model, search.cost_curve(), placed.map(_scorer(model)), census, notes)


def _weighting(census: Census, rebalance: bool) -> tuple[float, float]:
    """The mean weight in training, and the log of the factor on the weights of positive rows."""
    positive, negative = (census.weight(TRAIN, outcome=outcome) for outcome in (True, False))
    factor = negative / positive if rebalance else 1.0
    return (factor * positive + negative) / census.rows(TRAIN), float(np.log(factor))


def _add_cluster_models(
    model: ScenarioModel, placed: Shards, census: Census, trainer: Trainer
) -> tuple[ScenarioModel, dict[int, str]]:
    own, notes = {}, {}
    for cluster in sorted(model.clustering.numbers):
        if obstacle := census.obstacle(cluster, trainer.settings.min_cluster_rows):
            notes[cluster] = f"it has {obstacle}"
        else:
            rows = census.rows(TRAIN, VALIDATION, cluster=cluster)
            own[cluster] = trainer.train(placed, rows, cluster)
    if model.continued_share is not None:
        for cluster in _without_gain(replace(model, own=own), placed):
            notes[cluster] = "trees of its own did no better on validation rows"
            del own[cluster]
    return replace(model, own=own), notes


def _without_gain(model: ScenarioModel, placed: Shards) -> list[int]:
    """The clusters whose own trees do not lower the log loss of their validation rows."""
    width, scorer = max(model.clustering.numbers) + 1, _scorer(model)

    def count(table: pa.Table) -> Sums:
        table = scorer(table.filter(labelled(table, VALIDATION)))
        signs = 1 - 2 * numbers(table[OUTCOME])
        pooled, own = (np.logaddexp(0, signs * numbers(table[name])) for name in (POOLED, OWN))
        gains = numbers(table[WEIGHT]) * (pooled - own)
        return {"gains": np.bincount(table[CLUSTER].to_numpy(), gains, width)}

    gains = placed.total(count)["gains"]
    return [cluster for cluster in model.own if gains[cluster] <= 0]


def _placer(model: ScenarioModel) -> Callable[[pa.Table], pa.Table]:
    def place(table: pa.Table) -> pa.Table:
        columns = (*model.clustering.assign(table), model.pooled_margins(table))
        for name, values in zip((CLUSTER, DISTANCE, POOLED), columns, strict=True):
            table = table.append_column(name, pa.array(values))
        return table

    return place


def _scorer(model: ScenarioModel) -> Callable[[pa.Table], pa.Table]:
    def score(table: pa.Table) -> pa.Table:
        margins = model.own_margins(table, table[CLUSTER].to_numpy(), numbers(table[POOLED]))
        return table.append_column(OWN, pa.array(margins))

    return score
