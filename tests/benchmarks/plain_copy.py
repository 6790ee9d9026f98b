"""What a data engineer would write by hand: FMCSA's SMS input CSVs to Delta through Spark's own reader."""

from pathlib import Path

from pyspark.sql import functions as F

KEYS = {
    "Inspection": ["Unique_ID"],
    "Violation": None,
    "Crash": ["Report_number", "Report_seq_no", "DOT_Number"],
    "Census": ["DOT_NUMBER"],
}
_WHOLE_NUMBERS = (
    "_total",
    "_weight",
    "_wght",
    "_sent",
    "level_id",
    "mileage",
    "_year",
    "power_unit",
    "fatalities",
    "injuries",
)
_FLAGS = ("_insp", "_viol", "_indicator", "_req", "_flag")


def _files(spark, folder, kind):
    paths = [str(path) for path in Path(folder).glob(f"*{kind}*.csv")]
    return spark.read.csv(paths, header=True, escape='"')


def _typed(name):
    lower = name.lower()
    if lower.endswith("_date"):
        return F.try_to_timestamp(name, F.lit("dd-MMM-yy")).cast("date")
    if lower.endswith(_WHOLE_NUMBERS):
        return F.expr(f"try_cast({name} AS bigint)")
    return F.expr(f"try_cast({name} AS boolean)") if lower.endswith(_FLAGS) else F.col(name)


def typed_copy(spark, folder, out):
    """Dates, numbers and flags typed, and repeated records dropped. Violations have no key but the whole row."""
    for kind, key in KEYS.items():
        rows = _files(spark, folder, kind)
        rows = rows.select(*(_typed(name).alias(name) for name in rows.columns)).dropDuplicates(key)
        rows.write.format("delta").mode("overwrite").save(f"{out}/{kind}")


def bare_copy(spark, folder, out):
    """Every field as text, with no check of any kind."""
    for kind in KEYS:
        _files(spark, folder, kind).write.format("delta").mode("overwrite").save(f"{out}/{kind}")
