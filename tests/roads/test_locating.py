import pyproj
import pytest
import shapely
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.roads import LocateSettings, Network, locate_crashes
from crashlake.roads.locating import empty_results, locate_new_crashes

MAIN, ELM, RAMP = "001-US-0060  -000", "001-CS-1001  -000", "001-US-0060  -121"
JUNCTION = ("MAIN ST", "Main St", "N MAIN ST", "MAIN STREET", "ELM ST", "S ELM ST")
# The origin is the corner of four tiles, so lines and their crashes fall on different ones.
METRES = pyproj.Proj(proj="tmerc", lon_0=-84.25, lat_0=38.25, ellps="WGS84")
CRASH = (
    "crash_id string, route_id string, milepoint double, road_name string, is_ramp boolean, "
    "longitude double, latitude double"
)


def at(east, north):
    return METRES(east, north, inverse=True)


@pytest.fixture(scope="module")
def layers(spark):
    roads = [
        (MAIN, 0.0, 1.0, "W MAIN ST", [at(-1000, 5), at(1000, 5)]),
        (ELM, 1.0, 0.0, "ELM ST", [at(0, 1005), at(0, -995)]),
        (RAMP, 0.0, 0.1, "RAMP", [at(500, 30), at(700, 30)]),
    ]
    records = [("roads", *road[:-1], shapely.LineString(road[-1]).wkb) for road in roads]
    names = ["layer", "route_id", "begin_milepoint", "end_milepoint", "road_name", "geometry"]
    return spark.createDataFrame(records, names)


@pytest.fixture(scope="module")
def network(layers):
    return Network(layers).keep()


@pytest.fixture(scope="module")
def located(spark, network):
    longitude, latitude = at(-500, -10)
    records = [
        ("plain", None, None, None, False, longitude, latitude),
        ("swapped", None, None, None, False, latitude, longitude),
        ("unsigned", None, None, None, False, -longitude, latitude),
        ("backwards", None, None, None, False, *at(10, 505)),
        ("nearest", None, None, None, False, *at(3, 25)),
        ("by name", None, None, "Main", False, *at(3, 25)),
        ("by number", "1-US-60", 77.0, None, False, *at(3, 25)),
        ("ramp", MAIN, 0.2, None, True, *at(600, 8)),
        ("ramp far from ramps", MAIN, 0.2, None, True, *at(-600, 8)),
        ("agrees", MAIN, 0.25, None, False, *at(-500, 35)),
        ("disagrees", MAIN, 0.75, None, False, *at(-500, 5)),
        ("field", None, None, None, False, *at(-500, 500)),
        ("zero", MAIN, 0.5, None, False, 0.0, 0.0),
        ("abroad", None, None, None, False, 2.35, 48.85),
        ("missing", None, None, None, False, None, None),
        *((f"station {n}", None, None, f"ROAD {n}", False, *at(200, 10)) for n in range(6)),
        *((name, None, None, name, False, *at(1, 5)) for name in JUNCTION),
    ]
    rows = locate_crashes(spark.createDataFrame(records, CRASH), network).collect()
    assert len(rows) == len(records)
    return {row.crash_id: row for row in rows}


@pytest.mark.parametrize(
    ("crash", "route", "milepoint"),
    [
        ("plain", MAIN, 0.25),
        ("swapped", MAIN, 0.25),
        ("unsigned", MAIN, 0.25),
        ("backwards", ELM, 0.75),
        ("nearest", ELM, 0.51),
        ("by name", MAIN, 0.5015),
        ("by number", MAIN, 0.5015),
        ("ramp", RAMP, 0.05),
    ],
)
def test_snaps_to_the_right_place(located, crash, route, milepoint):
    row = located[crash]
    assert (row.match_status, row.route_id) == ("coordinates", route)
    assert row.milepoint == pytest.approx(milepoint, abs=1e-4)


@pytest.mark.parametrize(
    ("crash", "match_status", "coordinate_status"),
    [
        ("swapped", "coordinates", "swapped"),
        ("unsigned", "coordinates", "sign_mended"),
        ("ramp far from ramps", "ramp_not_on_network", "no_road_near"),
        ("field", "no_route", "no_road_near"),
        ("zero", "route_milepoint", "placeholder"),
        ("station 3", "no_route", "placeholder"),
        ("MAIN STREET", "coordinates", "as_reported"),
        ("abroad", "no_route", "outside_network"),
        ("missing", "no_route", "missing"),
    ],
)
def test_judges_the_coordinates(located, crash, match_status, coordinate_status):
    assert (located[crash].match_status, located[crash].coordinate_status) == (
        match_status,
        coordinate_status,
    )


def test_reports_distances(located):
    assert located["plain"].snap_distance_m == pytest.approx(15, abs=0.1)
    assert [located[c].location_gap_m for c in ("agrees", "disagrees")] == pytest.approx([30, 1000], abs=0.1)
    assert [located[c].has_location_conflict for c in ("agrees", "disagrees", "plain")] == [False, True, None]
    assert located["disagrees"].milepoint == 0.75


def test_takes_projected_coordinates_without_routes(spark, layers):
    point = pyproj.Transformer.from_crs(4326, 3089, always_xy=True).transform(*at(-500, -10))
    crashes = spark.createDataFrame([("1", *point)], "crash_id string, longitude double, latitude double")
    settings = LocateSettings(coordinate_crs="EPSG:3089")
    located = locate_crashes(crashes, Network(layers, settings))
    (row,) = located.collect()
    assert (row.route_id, row.milepoint) == (MAIN, pytest.approx(0.25, abs=1e-4))
    assert located.dtypes == empty_results(crashes, layers, settings)[1].dtypes
    with pytest.raises(CrashlakeError, match="not a known reference system"):
        empty_results(crashes, layers, LocateSettings(coordinate_crs="Kentucky feet"))


def test_earlier_crashes_count_towards_a_placeholder(spark, network):
    def at_the_station(roads):
        return spark.createDataFrame([(road, None, None, road, False, *at(200, 10)) for road in roads], CRASH)

    earlier = locate_crashes(at_the_station("ABCDE"), network).cache()
    assert locate_new_crashes(at_the_station("A"), network, earlier).first().match_status == "coordinates"
    assert locate_new_crashes(at_the_station("F"), network, earlier) is None
    earlier = earlier.withColumn("coordinate_status", F.lit("placeholder"))
    assert (
        locate_new_crashes(at_the_station("F"), network, earlier).first().coordinate_status == "placeholder"
    )


def test_segments_have_their_geometry(network):
    segment = network.segments().filter(F.col("route_id") == ELM).first()
    assert shapely.from_wkb(bytes(segment.geometry)).equals_exact(
        shapely.LineString([at(0, -995), at(0, 1005)]), 1e-6
    )


def test_a_line_without_milepoints_is_used_only_if_it_is_its_routes_one_line(spark):
    line, stub = (shapely.LineString([at(0, north), at(100, north)]).wkb for north in (0, 5000))
    rows = [
        *(("roads", route, 0.0, 1.0, line if route == "1" else None) for route in "123"),
        *(("lines", route, None, None, stub) for route in ("1", "02", "3", "3", "4")),
    ]
    names = ["layer", "route_id", "begin_milepoint", "end_milepoint", "geometry"]
    network = Network(spark.createDataFrame(rows, names))
    drawn = {row.route_id: row.geometry for row in network.segments().collect()}
    for route, expected in (("1", line), ("2", stub)):
        assert shapely.equals_exact(*shapely.from_wkb([bytes(drawn[route]), expected]), 1e-6)
    assert drawn["3"] is None
    assert {row.route_id for row in network.faults().filter("fault = 'unusable'").collect()} == {
        "1",
        "3",
        "4",
    }


def test_the_other_side_stands_alone_where_the_cardinal_side_has_no_road(spark):
    other = MAIN[:-3] + "010"
    rows = [("roads", MAIN, 0.0, 5.0, 1), ("roads", other, 0.0, 5.0, 1), ("roads", other, 5.0, 6.0, 2)]
    network = Network(
        spark.createDataFrame(rows, ["layer", "route_id", "begin_milepoint", "end_milepoint", "lanes"])
    )
    found = {(row.route_id, row.end_milepoint): row.cardinal_route_id for row in network.segments().collect()}
    assert found == {(MAIN, 5): None, (other, 5): MAIN, (other, 6): None}
