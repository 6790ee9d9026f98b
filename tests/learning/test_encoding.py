from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.marks import Mark, mark_only
from crashlake.learning.encoding import Summary, fit_encoder, summarise
from crashlake.learning.features import categorical_features, check_features
from crashlake.learning.splits import split_column


def test_levels_are_coded_commonest_first_and_the_rest_is_missing():
    seen = pa.table({"light": ["dusk", "day", "day", "dark", None], "level": [3, 1, 3, 3, 1], "u": [1.0] * 5})
    new = pa.table(
        {
            "light": ["day", "dark", "dusk", "never seen", None],
            "level": [1.0, 3.0, float("nan"), None, 2.0],
            "u": [Decimal("1.5"), None, 0, 0, 0],
        }
    )
    encoder = fit_encoder(seen, ["light", "level", "u"], ["light", "level"], max_levels=2)
    nan = np.nan
    expected = [[0, 1, nan, nan, nan], [1, 0, nan, nan, nan], [1.5, nan, 0, 0, 0]]
    np.testing.assert_array_equal(encoder.matrix(new).T, expected)


def test_summaries_of_parts_merge_without_losing_precision():
    random = np.random.default_rng(0)
    values, weights = 1e9 + random.normal(size=100), random.uniform(size=100)
    table = pa.table({"u": values})
    parts = [summarise(table.slice(a, b - a), ["u"], [], weights[a:b]) for a, b in ((0, 0), (0, 7), (7, 100))]
    variance = Summary.from_parts(pa.concat_tables(parts), ["u"], []).moments["u"][1]
    assert variance == pytest.approx(np.cov(values - 1e9, aweights=weights, ddof=0), rel=1e-6)


def test_too_many_levels_are_refused_however_the_rows_are_divided(monkeypatch):
    monkeypatch.setattr("crashlake.learning.encoding.MOST_LEVELS", 3)
    tables = [pa.table({"road": list(levels)}) for levels in ("abb", "bcc", "cdd")]
    parts = [summarise(table, ["road"], ["road"], np.ones(3)) for table in tables]
    summary = Summary.from_parts(pa.concat_tables(parts[:2]), ["road"], ["road"])
    assert summary.level_weights == {"road": {"b": 3, "c": 2, "a": 1}}
    with pytest.raises(CrashlakeError, match="'road' has over 3 levels"):
        Summary.from_parts(pa.concat_tables(parts), ["road"], ["road"])


@pytest.fixture(scope="module")
def frame(spark):
    columns = ["1 AS lanes", "'day' AS light", "true AS is_dead", "'x' AS plate", "current_date() AS day"]
    return mark_only(
        mark_only(spark.range(0).selectExpr(*columns), Mark.OUTCOME, ["is_dead"]), Mark.PERSONAL, ["plate"]
    )


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["is_dead"], "gives away the outcome"),
        (["plate"], "personal detail"),
        (["lanse"], "Did you mean 'lanes'"),
        (["lanes", "lanes"], "listed 2 times"),
        (["day"], "of type date"),
        ([], "at least one"),
    ],
)
def test_unusable_features_are_refused(frame, features, message):
    with pytest.raises(CrashlakeError, match=message):
        check_features(frame, features, "study")


def test_numbers_are_categorical_only_when_named(frame):
    assert categorical_features(frame, ["lanes", "light"]) == ["light"]
    assert categorical_features(frame, ["lanes", "light"], codes=["lanes"]) == ["lanes", "light"]


def test_splits_keep_groups_whole_in_the_stated_shares(spark):
    people = spark.range(30_000).withColumn("crash", F.col("id") % 10_000)
    split = split_column(["crash"], test=0.3, validation=0.1, seed=1)
    rows = people.select("crash", split.alias("split")).toPandas()
    assert rows.groupby("crash")["split"].nunique().max() == 1
    shares = rows["split"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.6, "test": 0.3, "validation": 0.1}, abs=0.015)
