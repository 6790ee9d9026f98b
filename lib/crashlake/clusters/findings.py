"""A fitted study as rows of its result tables, and as sentences."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import BooleanType, StringType, StructType

from crashlake.clusters.cases import CLUSTER, DISTANCE, OUTCOME, OWN, POOLED, SPLIT
from crashlake.clusters.descriptions import describe_clusters
from crashlake.clusters.evaluation import Metric
from crashlake.clusters.scenario_model import SCORE_FIELDS, ScenarioModel, score_table
from crashlake.clusters.scenarios import Scenarios
from crashlake.clusters.tables import PER_CLUSTER_MODEL, POOLED_MODEL
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.arrow_tables import plain, side_by_side
from crashlake.learning.shards import Shards, Step
from crashlake.learning.splits import SPLITS, TEST, with_earlier_split


def key_columns(rows: DataFrame) -> DataFrame:
    return rows.select(*map(quoted, marked(rows, Mark.KEY)))


def assignments(fit: Scenarios, keys: DataFrame) -> DataFrame:
    """Each row's cluster, scores, split and outcome, under the columns of `keys`."""

    def scores(table: pa.Table) -> pa.Table:
        return score_table(*(table[name].to_numpy() for name in (CLUSTER, DISTANCE, OWN, POOLED)))

    return _under_keys(fit.scored, keys, scores)


def reassignments(model: ScenarioModel, cases: Shards, keys: DataFrame, previous: DataFrame) -> DataFrame:
    """The same columns from a stored model. Rows that were not in the fit have no split."""
    scored = _under_keys(cases, keys, model.score).drop("split")
    return with_earlier_split(scored, previous, keys.columns)


def _under_keys(cases: Shards, keys: DataFrame, scores: Step) -> DataFrame:
    names = keys.columns

    def select(table: pa.Table) -> pa.Table:
        rest = pa.table({"split": table[SPLIT], "has_outcome": table[OUTCOME]})
        return plain(side_by_side(table.select(names), scores(table), rest))

    schema = StructType([*keys.schema, *SCORE_FIELDS])
    schema.add("split", StringType()).add("has_outcome", BooleanType())
    return cases.frame(keys.sparkSession, select, schema)


def summaries(fit: Scenarios, profiles: pd.DataFrame) -> pd.DataFrame:
    """A row for each cluster: what it is, how large, and which model serves it."""
    census, own = fit.census, fit.model.own
    descriptions = describe_clusters(profiles, fit.model.clustering.space.features)
    sizes = census.sizes()
    kind = "independent" if fit.model.continued_share is None else "continued"
    rows = []
    for cluster in sizes.index:
        known, positive = (census.weight(*SPLITS, cluster=cluster, outcome=o) for o in (None, True))
        rows.append(
            {
                "cluster": cluster,
                "description": descriptions[cluster],
                "row_count": sizes["rows"][cluster],
                "known_count": census.rows(*SPLITS, cluster=cluster),
                "share": sizes["weight"][cluster] / sizes["weight"].sum(),
                "outcome_rate": positive / known if known else float("nan"),
                "model_kind": kind if cluster in own else POOLED_MODEL,
                "trees": own[cluster].rounds if cluster in own else 0,
                "note": fit.notes.get(cluster),
            }
        )
    return pd.DataFrame(rows)


def rows_dropped(left: dict[str, int]) -> dict[str, int]:
    """What each step drops, from the rows that it leaves. The first step stands for all rows."""
    counts = list(left.values())
    return {label: before - left[label] for label, before in zip(left, [counts[0], *counts], strict=False)}


def rows_sentence(left: dict[str, int]) -> str:
    _, *steps = rows_dropped(left).items()
    drops = "; ".join(f"{label} drops {dropped:,}" for label, dropped in steps)
    return f"{min(left.values()):,} of {max(left.values()):,} rows are studied" + (
        f" ({drops})." if drops else "."
    )


def cluster_sentences(clusters: pd.DataFrame) -> Iterator[str]:
    for cluster in clusters.to_dict("records"):
        fallback = f" It uses the pooled model: {cluster['note']}." if pd.notna(cluster["note"]) else ""
        yield f"Cluster {cluster['cluster']} ({cluster['share']:.0%}). {cluster['description']}.{fallback}"


def comparison_sentence(metrics: Iterable[Metric]) -> str:
    on_test = {(model, metric): value for model, split, metric, value in metrics if split == TEST}
    if (PER_CLUSTER_MODEL, "average_precision_difference") not in on_test:
        return "The outcome is too rare in the test rows for the models to be compared."
    own, low, high, area = (
        on_test[PER_CLUSTER_MODEL, metric]
        for metric in (
            "average_precision",
            "average_precision_difference_low",
            "average_precision_difference_high",
            "roc_auc",
        )
    )
    return (
        f"On the same test rows, average precision is {own:.3f} per cluster and "
        f"{on_test[POOLED_MODEL, 'average_precision']:.3f} pooled (95% interval of the difference "
        f"{low:+.3f} to {high:+.3f}); ROC AUC is {area:.3f}."
    )
