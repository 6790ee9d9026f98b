"""The people to model: their features, their splits, and the sample that comes to one machine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, NumericType, StringType

from crashlake.injury.settings import PeopleSettings
from crashlake.injury.training import FOLD, FOLDS, LABEL, SEVERITIES, SPLIT, Features
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import key_fraction, require_columns, to_arrow
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.features import categorical_features, check_features
from crashlake.learning.splits import TEST, TRAIN, VALIDATION

UNLABELLED = "unlabelled"
TRAIN_SHARE, VALIDATION_SHARE = 0.70, 0.15
_BUCKETS = 2**14
# Columns that say which record this is, who made it, or where and how it was placed, and not what happened.
_NOT_CIRCUMSTANCES = """*_id *_number *name *officer *investigator *badge* source_* sampl* *severity
    *narrative is_involved *milepoint* *latitude *longitude match_* is_nearest_in_time snap_*
    *location_conflict location_gap* coordinate_status"""


def choose_features(
    frame: DataFrame, settings: PeopleSettings, place: str, reserved: str | None = None
) -> Features:
    """The study's features, checked; or by default every usable column that is not `reserved`."""
    require_columns(frame, ["crash_id", "severity"], f"{place}.rows")
    require_columns(frame, settings.drop, f"{place}.drop")
    require_columns(frame, settings.accept, f"{place}.accept")
    offered = _usable(frame, reserved) if settings.features is None else settings.features
    names = [name for name in offered if name not in settings.drop]
    check_features(frame, names, f"{place}.features")
    if "severity" in names:
        raise CrashlakeError(f"{place}.features: 'severity' is the outcome. Remove it from the features.")
    if not names:
        raise CrashlakeError(f"{place}.features: no feature is left. List at least one.")
    return Features(names, categorical_features(frame, names))


def _usable(frame: DataFrame, reserved: str | None) -> list[str]:
    barred = {reserved}.union(*(marked(frame, mark) for mark in (Mark.KEY, Mark.OUTCOME, Mark.PERSONAL)))
    return [
        field.name
        for field in frame.schema
        if isinstance(field.dataType, NumericType | StringType | BooleanType)
        and field.name not in barred
        and not any(fnmatch(field.name, pattern) for pattern in _NOT_CIRCUMSTANCES.split())
    ]


def population(frame: DataFrame, include_uninjured: bool) -> DataFrame:
    """Those who were in the crash, with or without a recorded injury."""
    if "is_involved" in frame.columns:
        frame = frame.where(~F.col("is_involved").eqNullSafe(False))
    return frame if include_uninjured else frame.where(~F.col("severity").cast("string").eqNullSafe("O"))


@dataclass(frozen=True)
class People:
    """Rows with a `SPLIT`, a `FOLD` and, where the injury is known, a `LABEL`."""

    frame: DataFrame
    classes: list[str]
    """The severities that occur, mildest first. `LABEL` is a position in this list."""
    counts: pd.DataFrame
    """Labelled people, with a row for each class and a column for each split."""
    seed: int

    @classmethod
    def split(cls, frame: DataFrame, seed: int, place: str) -> "People":
        """Deal whole crashes 70/15/15, within strata of the crash's worst injury."""
        worst = F.max(_position(SEVERITIES)).over(Window.partitionBy("crash_id"))
        bucket = F.floor(key_fraction(["crash_id"], seed) * _BUCKETS)
        frame = frame.withColumns({"_worst": worst, "_bucket": bucket})
        tally = frame.where("severity IS NOT NULL").groupBy("_worst", "_bucket", "severity").count()
        histogram = to_arrow(tally).to_pandas()
        classes = _classes(set(histogram["severity"]), place)
        buckets = _deal(histogram)
        counts = histogram.merge(buckets).pivot_table("count", "severity", SPLIT, aggfunc="sum")
        counts = counts.reindex(index=classes, columns=[TRAIN, VALIDATION, TEST]).fillna(0).astype(int)
        _require_enough(counts, place)
        added = {
            SPLIT: _split_column(buckets),
            FOLD: F.floor(key_fraction(["crash_id"], seed + 1) * FOLDS),
            LABEL: _position(classes),
        }
        return cls(frame.withColumns(added).drop("_worst", "_bucket"), classes, counts, seed)

    def sample(self, columns: Iterable[str], shares: Sequence[float]) -> pa.Table:
        """A share of each class's people, in an order that does not depend on partitioning."""
        names = list(dict.fromkeys(["crash_id", *marked(self.frame, Mark.KEY), *columns, SPLIT, FOLD, LABEL]))
        share = F.try_element_at(F.array(*(F.lit(float(share)) for share in shares)), F.col(LABEL) + 1)
        chosen = self.frame.where(key_fraction(["crash_id"], self.seed + 2) < share)
        table = to_arrow(chosen.select(*map(quoted, names))).combine_chunks()
        return table.sort_by([(name, "ascending") for name in names])


def _position(severities: Iterable[str]) -> Column:
    severity = F.col("severity").cast("string")
    return F.coalesce(*(F.when(severity == name, place) for place, name in enumerate(severities)))


def _classes(found: set[object], place: str) -> list[str]:
    if strange := sorted(map(str, found - set(SEVERITIES))):
        raise CrashlakeError(f"{place}: severity must be K, A, B, C, O or null, but has '{strange[0]}'.")
    if len(found) < 2:
        raise CrashlakeError(
            f"{place}: the rows hold {len(found)} of the severity classes, and a model needs two. "
            "Check the filters, and `include_uninjured`."
        )
    return [name for name in SEVERITIES if name in found]


def _deal(histogram: pd.DataFrame) -> pd.DataFrame:
    """Give each stratum's hash buckets to the splits in turn, until each has its share of people."""
    sizes = histogram.groupby(["_worst", "_bucket"])["count"].sum()
    strata = sizes.groupby("_worst")
    share_before = (strata.cumsum() - sizes) / strata.transform("sum")
    edges = [0, TRAIN_SHARE, TRAIN_SHARE + VALIDATION_SHARE, 1]
    split = pd.cut(share_before, edges, right=False, labels=[TRAIN, VALIDATION, TEST])
    return split.astype(str).rename(SPLIT).reset_index()


def _split_column(buckets: pd.DataFrame) -> Column:
    split = F.when(F.col("severity").isNull(), UNLABELLED)
    for row in buckets.groupby(["_worst", SPLIT])["_bucket"].max().sort_values().reset_index().to_numpy():
        worst, name, last_bucket = row
        split = split.when((F.col("_worst") == worst) & (F.col("_bucket") <= last_bucket), name)
    return split


def _require_enough(counts: pd.DataFrame, place: str) -> None:
    total = counts.to_numpy().sum()
    if total < 100 or not counts.sum().all():
        raise CrashlakeError(
            f"{place}: {total:,} labelled people are too few to split by crash and learn from. "
            "Add years, or set `include_uninjured`."
        )
    if unseen := list(counts.index[counts[TRAIN] == 0]):
        raise CrashlakeError(
            f"{place}: severity {unseen[0]} is so rare that no training row has it. "
            "Add years, filter those people out, or try another `seed`."
        )
