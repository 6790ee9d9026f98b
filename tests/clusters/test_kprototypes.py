import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from crashlake.clusters import KPrototypes
from crashlake.clusters.clustering import Clustering
from crashlake.lake.errors import CrashlakeError
from tests.clusters import planted


def mixed_rows(seed, size=120, missing=0.0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "a": random.choice(list("xyz"), size),
            "b": random.choice(list("pqrst"), size),
            "u": random.normal(size=size),
            "v": random.exponential(10, size),
        }
    )
    holes = random.random(rows.shape) < missing
    holes[:3] = False
    return rows.mask(holes)


def plain_loop(rows, weights, centres, gamma):
    """Huang's algorithm, a row at a time. A missing value adds nothing to a distance."""

    def distance(row, centre):
        gaps = [(row[n] - centre[n]) ** 2 for n in "uv" if pd.notna(row[n])]
        return sum(gaps) + sum(gamma[n] for n in "ab" if pd.notna(row[n]) and row[n] != centre[n])

    rows, labels = rows.to_dict("records"), None
    while True:
        nearest = [min(range(len(centres)), key=lambda c: distance(row, centres[c])) for row in rows]
        if nearest == labels:
            costs = (w * distance(row, centres[c]) for row, c, w in zip(rows, labels, weights, strict=True))
            return labels, sum(costs), centres
        labels = nearest
        for number, centre in enumerate(centres):
            members = [(row, w) for row, c, w in zip(rows, labels, weights, strict=True) if c == number]
            for name in "abuv":
                known = [(row[name], w) for row, w in members if pd.notna(row[name])]
                if name in "uv":
                    centre[name] = sum(x * w for x, w in known) / sum(w for _, w in known)
                else:
                    centre[name] = max(known, key=lambda pair: sum(w for x, w in known if x == pair[0]))[0]


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), missing=st.sampled_from([0, 0.15]))
def test_equals_a_plain_loop_from_the_same_start(seed, missing):
    rows, gamma = mixed_rows(seed, missing=missing), {"a": 0.7, "b": 30.0}
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(rows))
    labels, cost, centres = plain_loop(rows, weights, rows.head(3).to_dict("records"), gamma)

    model = KPrototypes(init=rows.head(3), gamma=gamma, standardize=False).fit(rows, sample_weight=weights)

    assert model.labels_.tolist() == labels
    assert model.inertia_ == pytest.approx(cost, rel=1e-9)
    pd.testing.assert_frame_equal(model.cluster_centers_.reset_index(drop=True), pd.DataFrame(centres))


@pytest.mark.parametrize("size", [3_000, 30_000], ids=["whole", "seeded from a sample"])
def test_the_elbow_finds_planted_clusters_and_reports_their_true_cost(size):
    rows = planted.crashes(size)
    model = KPrototypes(max_clusters=6).fit(rows[planted.FEATURES])
    curve = model.cost_curve_.set_index("n_clusters")

    assert model.n_clusters_ == curve["silhouette"].idxmax() == 3
    assert adjusted_rand_score(rows["scenario"], model.labels_) > 0.9
    assert curve["cost"].is_monotonic_decreasing
    assert curve["stability"][3] > curve["stability"][6]
    assert pd.Series(model.labels_).value_counts().index.tolist() == [0, 1, 2]
    own = model.cluster_centers_.loc[model.labels_].reset_index(drop=True)
    numeric = ["speed_limit_mph", "vehicles"]
    cost = (((rows[numeric] - own[numeric]) / rows[numeric].std(ddof=0)) ** 2).to_numpy().sum()
    cost += sum(gamma * (rows[name] != own[name]).sum() for name, gamma in model.gamma_.items())
    assert model.inertia_ == pytest.approx(cost, rel=1e-9)


def test_weights_equal_repeated_rows_in_any_order():
    rows = mixed_rows(1, missing=0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(rows))
    weighted = KPrototypes(4).fit(rows, sample_weight=counts)
    repeated = KPrototypes(4).fit(rows.loc[rows.index.repeat(counts)].sample(frac=1, random_state=0))

    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-9)
    pd.testing.assert_frame_equal(weighted.cluster_centers_, repeated.cluster_centers_)


def test_units_do_not_matter():
    rows = mixed_rows(2)
    rescaled = rows.assign(v=rows["v"] * 1609 + 1e6)
    first, second = (KPrototypes(init=table.head(3)).fit(table) for table in (rows, rescaled))
    assert first.labels_.tolist() == second.labels_.tolist()


def test_gamma_is_estimated_where_it_is_not_given():
    rows = pd.DataFrame({"a": list("xxyy"), "b": list("pppq"), "u": [1.0, 2, 3, 9]})
    estimate = 1 / np.mean([1 - 0.5**2 * 2, 1 - 0.75**2 - 0.25**2])
    assert KPrototypes(2, gamma={"b": 5}).fit(rows).gamma_ == {"a": pytest.approx(estimate), "b": 5}


def test_an_empty_cluster_moves_to_the_worst_served_row():
    rows = pd.DataFrame({"u": [0.0, 1, 10, 11, 50]})
    model = KPrototypes(init=pd.DataFrame({"u": [0.0, 10, -999]})).fit(rows)
    assert sorted(model.cluster_centers_["u"]) == pytest.approx([0.5, 10.5, 50])


def test_unseen_levels_and_missing_values_leave_the_choice_to_other_columns():
    rows = pd.DataFrame({"a": list("xxxyy"), "u": [0.0, 0, 0, 9, 9], "empty": None})
    model = KPrototypes(2).fit(rows)
    new = pd.DataFrame({"u": [9, 0, None, 9], "a": ["new", "new", "y", None]})
    assert model.predict(new).tolist() == [1, 0, 1, 1]


def test_long_codes_survive_a_gap_and_a_blank_row_joins_the_largest_cluster():
    small, large = 21173920100, 21173920200
    model = KPrototypes(2, categorical=["tract"], random_state=None)
    model.fit(pd.DataFrame({"tract": [small, large, large]}))
    assert model.predict(pd.DataFrame({"tract": [small, large, None]})).tolist() == [1, 0, 0]


def test_a_column_with_thousands_of_levels():
    rows = planted.crashes(12_000)
    routes = np.random.default_rng(0).integers(5_000, size=len(rows))
    routes[::4] = 9_000 + rows["scenario"][::4]
    model = KPrototypes(3, categorical=["route"], n_init=2).fit(rows[planted.SETTING].assign(route=routes))
    assert model.cluster_centers_["route"].tolist() == ["9000", "9001", "9002"]


@pytest.mark.parametrize("column", [list("aabbb"), [5, 5, 1, 1, 1], [True, True, False, False, False]])
def test_one_kind_of_column_and_fewer_distinct_rows_than_candidates(column):
    assert KPrototypes().fit_predict(pd.DataFrame({"only": column})).tolist() == [1, 1, 0, 0, 0]


def test_numbers_follow_the_previous_clusters():
    def fit(rows, k):
        return KPrototypes(k, n_init=3).fit(rows[planted.SETTING])._clustering

    old, new = planted.crashes(2_000), planted.crashes(4_000, seed=1)
    shrunk = new[(new["scenario"] > 0) | (new.index % 5 == 0)]
    stored = Clustering.from_json(json.loads(json.dumps(fit(old, 3).to_json())))
    table = pa.Table.from_pandas(old)

    def agreement(clustering):
        return np.mean(clustering.assign(table)[0] == stored.assign(table)[0])

    assert agreement(fit(shrunk, 3)) < 0.1
    assert agreement(fit(shrunk, 3).numbered_like(stored)) > 0.97
    assert sorted(fit(shrunk, 4).numbered_like(stored).numbers) == [0, 1, 2, 3]


def test_scikit_learn_can_clone_it():
    rows = mixed_rows(0)
    model = KPrototypes(2, gamma={"a": 2.0}, random_state=4)
    assert clone(model).fit(rows).inertia_ == model.fit(rows).inertia_


@pytest.mark.parametrize(
    ("model", "rows", "weights", "message"),
    [
        (KPrototypes(3), {"a": list("xxyy")}, None, "only 2 distinct rows"),
        (KPrototypes(2), {"u": [1, 2, np.inf]}, None, "'u' has infinite values"),
        (KPrototypes(2), {"u": [1, 2, 3]}, [1, -1, np.nan], "2 rows have a weight"),
        (KPrototypes(2), {"u": [np.nan] * 3}, None, "No row has a value"),
        (KPrototypes(2), {"id": np.arange(50_001).astype(str)}, None, "over 50,000 levels"),
        (KPrototypes(2), {"u": []}, None, "no rows"),
        (KPrototypes(2), {"u": [1, "x", 2]}, None, "mixes types"),
        (KPrototypes(2, gamma={"ligt": 1}), {"light": list("xy")}, None, "Did you mean 'light'"),
    ],
)
def test_bad_input_is_named(model, rows, weights, message):
    with pytest.raises(CrashlakeError, match=message):
        model.fit(pd.DataFrame(rows), sample_weight=weights)
