"""The published best model and its eleven scenarios, against a dense pandas and scikit-learn script.

Simulated people: 32,000 with a known injury to split and learn from, 67,000 to score, 92 features
that encode to over 350, and narratives. Both sides start from one Parquet file and use the same
split, vocabulary limits and XGBoost defaults. Neither masks the narratives, as the publication does not.
`ratio` is on a running Spark session; `ratio_with_spark_start` adds its start and first queries.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.harness import report, timed
from tests.injury import planted

FEATURES = 92
CLASSES = ["C", "B", "A", "K"]
NOT_FEATURES = ["crash_id", "vehicle_number", "person_number", "severity", "narrative"]


def simulate(labelled, scored, seed=0):
    people = planted.draw(int(scored * 4.2), seed)
    injured = people[people["severity"] != "O"].head(scored)
    rows = planted.records(people[people["IncidentID"].isin(injured["IncidentID"])], with_narratives=True)
    rows = rows.loc[injured.index].reset_index(drop=True)
    rng = np.random.default_rng(seed)
    # The rest of a police form: codes, mostly at their usual value, and some of them often blank.
    fields = {}
    for number in range(FEATURES - (rows.shape[1] - len(NOT_FEATURES))):
        codes = np.minimum(rng.geometric(0.6, len(rows)), 3 + number % 6).astype(str)
        fields[f"field_{number}"] = pd.Series(codes).mask(rng.random(len(rows)) < rng.beta(0.5, 4))
    return rows.assign(severity=rows["severity"].where(rows.index < labelled), **fields)


def running_session(folder):
    """A session that has done some unrelated work, as a study's has by the time that it fits models.

    It is tuned for small tables, as the command's own is at this size.
    """
    from crashlake.lake.frames import to_arrow
    from crashlake.lake.session import start_session

    spark, path = start_session(is_small=True), str(folder / "other.parquet")
    spark.range(100_000).selectExpr("id", "CAST(id % 999 AS string) AS code").write.parquet(path)
    counts = spark.read.parquet(path).groupBy("code").count().repartition(2)
    to_arrow(counts.mapInArrow(lambda batches: batches, counts.schema))
    return spark


def ours(spark, path):
    from crashlake.injury import InjurySettings, count_labels
    from crashlake.injury.comparison import Experiment, subset

    settings = InjurySettings(models=["xgboost_tfidf"], mask_outcome_words=False)
    people = spark.read.parquet(str(path))
    experiment = Experiment.prepare(people, settings, "benchmark")
    model = experiment.candidates.fit("xgboost_tfidf")
    score = model.evaluate(subset(experiment.sample, "test")).metrics()["macro_f1"]
    return score, count_labels(model, people), experiment


def scenarios(rows):
    slower = rows["is_rural"] & (rows["lanes"] == 2) & (rows["speed_limit_mph"] > 45)
    yield "baseline", rows
    yield "rural_two_lane_45", rows.assign(speed_limit_mph=rows["speed_limit_mph"].mask(slower, 45))
    yield "limits_up_5", rows.assign(speed_limit_mph=rows["speed_limit_mph"] + 5)
    for name, column, value in (
        ("no_impairment", "is_driver_impaired", False),
        ("no_road_departure", "is_road_departure", False),
        ("helmets", "is_helmeted", True),
        ("no_alcohol", "is_driver_drinking", False),
        ("no_speeding", "is_speeding", False),
        ("no_ejection", "is_ejected", False),
        ("driver_in_control", "is_out_of_control", False),
        ("seat_belts", "is_belted", True),
        ("no_entrapment", "is_trapped", False),
    ):
        yield name, rows.assign(**{column: rows[column].mask(rows[column].notna(), value)})


def dense_script(path, splits):
    from imblearn.over_sampling import SMOTE
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import f1_score
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from xgboost import XGBClassifier

    rows = pd.read_parquet(path)
    split = rows["crash_id"].map(splits).where(rows["severity"].notna())
    train, test = (split == "train").to_numpy(), (split == "test").to_numpy()
    warnings.filterwarnings("ignore", "Found unknown categories")
    labels = pd.Index(CLASSES).get_indexer(rows["severity"])
    known = rows[train].drop(columns=NOT_FEATURES)
    known = known.loc[:, known.isna().mean() <= 0.5]
    numeric = list(known.select_dtypes("number"))
    categorical = [name for name in known if name not in numeric]
    fill = {name: known[name].median() if name in numeric else known[name].mode()[0] for name in known}
    encoder = make_column_transformer(
        (StandardScaler(), numeric),
        (OneHotEncoder(drop="if_binary", sparse_output=False, handle_unknown="ignore"), categorical),
    )
    encoded = encoder.fit_transform(known.fillna(fill))
    forest = RandomForestClassifier(n_jobs=-1, random_state=0).fit(encoded, labels[train])
    top = np.argsort(-forest.feature_importances_)[:100]
    tfidf = TfidfVectorizer(min_df=5, max_features=5_000, dtype=np.float32).fit(rows.loc[train, "narrative"])
    text = tfidf.transform(rows["narrative"]).toarray()

    def matrix(frame):
        return np.hstack([encoder.transform(frame.fillna(fill))[:, top].astype(np.float32), text])

    baseline = matrix(rows)
    model = XGBClassifier().fit(*SMOTE(random_state=0).fit_resample(baseline[train], labels[train]))
    score = f1_score(labels[test], model.predict(baseline[test]), average="macro")
    counts = {name: np.bincount(model.predict(matrix(frame)), minlength=4) for name, frame in scenarios(rows)}
    return score, pd.DataFrame(counts, CLASSES).T, text.shape[1]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--labelled", type=int, default=32_000)
    parser.add_argument("--scored", type=int, default=67_000)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.parquet"
        simulate(sizes.labelled, sizes.scored).to_parquet(path, row_group_size=10_000)
        spark, start_seconds = timed(lambda: running_session(Path(folder)))
        (our_f1, our_counts, experiment), our_seconds = timed(lambda: ours(spark, path))
        splits = dict(
            experiment.people.frame.where("severity IS NOT NULL").select("crash_id", "_split").collect()
        )
        (peer_f1, peer_counts, terms), peer_seconds = timed(lambda: dense_script(path, splits))
    print(
        pd.concat({"ours": our_counts, "dense script": peer_counts[our_counts.columns]}, axis=1).to_string()
    )
    count_gap = (our_counts - peer_counts).abs().to_numpy().max() / sizes.scored
    report(
        "injury",
        peer_seconds=peer_seconds,
        our_seconds=our_seconds,
        agrees=our_f1 >= peer_f1 and count_gap < 0.03,
        our_macro_f1=our_f1,
        peer_macro_f1=peer_f1,
        largest_count_gap=count_gap,
        terms=terms,
        spark_start_seconds=start_seconds,
        ratio_with_spark_start=peer_seconds / (our_seconds + start_seconds),
    )


if __name__ == "__main__":
    main()
