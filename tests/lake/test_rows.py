import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import key_fraction
from crashlake.lake.marks import Mark, mark_only, marked
from crashlake.lake.rows import filter_counts, select_rows
from crashlake.lake.settings import Rows


@pytest.fixture(scope="module")
def read(spark):
    crashes = spark.sql("SELECT * FROM VALUES ('a', 2, 'dry'), ('b', 0, 'wet') AS t(crash_id, hurt, surface)")
    vehicles = spark.sql(
        "SELECT * FROM VALUES ('a', 1, 'car'), ('a', 3, 'truck'), ('a', 2, 'truck'), ('b', 1, 'truck'), "
        "('c', 1, 'car') AS t(crash_id, vehicle_number, body)"
    )
    return {
        "crashes": mark_only(mark_only(crashes, Mark.KEY, ["crash_id"]), Mark.OUTCOME, ["hurt"]),
        "vehicles": mark_only(vehicles, Mark.KEY, ["crash_id", "vehicle_number"]),
    }.get


FIRST_TRUCKS = Rows(
    table="vehicles",
    join="crashes",
    derive={"is_bad": "hurt > 1", "note": "concat(surface, ' hurt')"},
    filters={"trucks": "body = 'truck'", "dry": "surface = 'dry'"},
    one_per="crash_id",
)


def test_joins_filters_and_keeps_the_lowest_key(read):
    rows = select_rows(read, FIRST_TRUCKS, "job.rows")
    assert [(row.crash_id, row.vehicle_number, row.is_bad) for row in rows.collect()] == [("a", 2, True)]
    assert marked(rows, Mark.KEY) == ["crash_id"]
    assert marked(rows, Mark.OUTCOME) == ["hurt", "is_bad"]


def test_counts_what_each_filter_leaves(read):
    assert filter_counts(read, FIRST_TRUCKS, "job.rows") == {"all rows": 3, "trucks": 2, "dry": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"join": "vehicles"}, "would repeat rows"),
        (
            {"filters": {"wet": "surfce = 'wet'"}},
            "job.rows.filters.wet: unknown column 'surfce'. Did you mean 'surface'",
        ),
        ({"filters": {"wet": "surface"}}, "not a true-or-false"),
        ({"derive": {"twice": "hurt *"}}, "job.rows.derive.twice: cannot use"),
    ],
)
def test_mistakes_are_named_with_their_place(read, settings, message):
    with pytest.raises(CrashlakeError, match=message):
        select_rows(read, Rows(table="crashes", **settings), "job.rows")


def test_key_fractions_are_uniform_and_ignore_partitioning(spark):
    def fractions(partitions):
        return sorted(
            spark.range(2000, numPartitions=partitions).select("id", key_fraction(["id"], 1)).collect()
        )

    assert fractions(1) == fractions(5)
    assert sum(fraction < 0.3 for _, fraction in fractions(1)) == pytest.approx(600, abs=60)
