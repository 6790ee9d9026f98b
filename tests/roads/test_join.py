import datetime
import random

import pytest
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.marks import Mark, marked
from crashlake.roads import LocateSettings, Network, locate_crashes
from crashlake.roads import network as network_module
from tests.roads.brute_force import (
    MAINLINE,
    OTHER_SIDE,
    POINT_CELLS,
    SPELLINGS,
    VALUES,
    Reference,
    Row,
    date,
    layers_frame,
    random_crashes,
    random_rows,
)

CRASH = "crash_id string, route_id string, milepoint double, crash_date date"
RAMP = "001-US-0060  -121"


@pytest.mark.parametrize(("seed", "partitions"), [(100, 1), (101, 3), (102, 7)])
def test_agrees_with_brute_force(spark, monkeypatch, seed, partitions):
    rows, crashes, rng = random_rows(seed), random_crashes(seed, 600), random.Random(seed)
    monkeypatch.setattr(network_module, "_ROWS_PER_PARTITION", len(rows) // partitions + 1)
    settings = LocateSettings(point_length_mi=POINT_CELLS / 100)
    network = Network(layers_frame(spark, rows).repartition(partitions), settings)
    records = [
        (str(index), rng.choice(SPELLINGS[route]), half_cells / 200, date(day))
        for index, (route, half_cells, day) in enumerate(crashes)
    ]
    located = locate_crashes(spark.createDataFrame(records, CRASH).repartition(partitions), network).collect()

    reference = Reference(rows)
    assert sorted(int(row.crash_id) for row in located) == list(range(len(crashes)))
    for row in located:
        values = [row[name] for name in VALUES] if row.segment_id else None
        assert (values, row.is_nearest_in_time) == reference.join(*crashes[int(row.crash_id)])


@pytest.fixture(scope="module")
def faulty(spark):
    def row(layer, ends, value, route=MAINLINE, spelling=None):
        return Row(layer, route, spelling or route, ends, (-1000, 1000), value)

    rows = [
        row("traffic", (0.0, 1.0), 100),
        row("traffic", (0.0, 1.0), 100),
        row("traffic", (1.00002, 2.0), 200),
        row("traffic", (1.5, 1.7), 300, spelling="1-US-60"),
        row("traffic", (3.0, 4.0), 400),
        row("traffic", (3.5, 3.5), 500),
        row("traffic", (float("nan"), 9.0), 600),
        row("speed", (2.0, 0.0), 55, OTHER_SIDE),
        row("speed", (0.0, 0.4), 25, RAMP),
        row("speed", (5.0, 999.9), 35, "9"),
        row("grades", (1.8,), 3),
        row("curves", (7.0,), 9),
    ]
    return Network(layers_frame(spark, rows))


def test_lists_every_fault(faulty):
    found = {
        (f.fault, f.layer, f.begin_milepoint, f.end_milepoint) for f in faulty.faults().collect() if f.rule
    }
    assert found == {
        ("duplicate", "traffic", 0, 1),
        ("drift", "traffic", 1, 1.00002),
        ("overlap", "traffic", 1.5, 1.7),
        ("respelt_route", "traffic", 1.5, 1.7),
        ("gap", "traffic", 2, 3),
        ("zero_length", "traffic", 3.5, 3.5),
        ("unusable", "traffic", 9, 9),
        ("placeholder_end", "speed", 5, 999.9),
        ("reversed", "speed", 0, 2),
        ("cardinal_only", "traffic", 0, 4),
        ("begin_only", "grades", 1.8, 2),
        ("off_network", "curves", 7, 7),
    }


def test_says_why_a_crash_is_not_located_and_keeps_its_columns(spark, faulty):
    cases = {
        "route_milepoint": (MAINLINE, 4.0, False),
        "no_route": (" ", 0.2, False),
        "unknown_route": ("KY 9", 0.2, False),
        "no_milepoint": (MAINLINE, float("inf"), None),
        "off_route": (MAINLINE, 2.5, False),
        "ramp_not_on_network": (MAINLINE, 0.2, True),
    }
    records = [(status, *case, 7) for status, case in cases.items()] + [("on a ramp", RAMP, 0.2, True, 7)]
    crashes = spark.createDataFrame(
        records, "crash_id string, route_id string, milepoint double, is_ramp boolean, aadt int"
    )
    crashes = crashes.withMetadata("aadt", {Mark.PERSONAL.value: True})
    located = locate_crashes(crashes, faulty)
    rows = {row.crash_id: row for row in located.collect()}

    assert [rows[status].match_status for status in cases] == list(cases)
    assert rows["on a ramp"].speed_limit_mph == 25
    assert (rows["route_milepoint"].aadt, rows["route_milepoint"].segment_aadt) == (7, 400)
    assert marked(located, Mark.PERSONAL) == ["aadt"]


def test_crashes_on_one_side_alone_still_get_the_values_of_the_other(spark, faulty):
    crashes = spark.createDataFrame([("1", OTHER_SIDE, 0.5, None)], CRASH)
    assert locate_crashes(crashes, faulty).select("aadt", "speed_limit_mph").first() == (100, 55)
    assert locate_crashes(crashes.withColumn("route_id", F.lit("8")), faulty).first().segment_id is None


def test_segment_ids_survive_a_new_year_and_a_new_route(spark):
    def ids(rows):
        return {
            (s.begin_milepoint, s.aadt, s.valid_to): s.segment_id
            for s in Network(layers_frame(spark, rows)).segments().collect()
        }

    def year(days, second_value):
        return [
            Row("traffic", "7", "7", (0.0, 1.0), days, 1),
            Row("traffic", "7", "7", (1.0, 2.0), days, second_value),
        ]

    before = ids(year((0, 365), 2))
    after = ids(
        [*year((0, 365), 2), *year((366, 730), 3), Row("traffic", "1", "1", (5.0, 6.0), (366, 730), 4)]
    )
    assert len(set(after.values())) == 4
    assert after[0, 1, None] == before[0, 1, None]
    assert after[1, 2, datetime.date(2020, 12, 31)] == before[1, 2, None]


def test_refuses_layers_that_make_no_road(spark):
    layers = layers_frame(spark, random_rows(0))
    with pytest.raises(CrashlakeError, match="no roadway layer has a row with a route, a begin and an end"):
        Network(layers.filter(F.col("layer") == "grades"))
    with pytest.raises(CrashlakeError, match="Did you mean 'traffic'"):
        Network(layers, LocateSettings(base_layers="trafic"))
