import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from shapely.ops import substring

from crashlake.roads import LocateSettings, ranges, snapping
from crashlake.roads.lines import cut_lines, distances_m

MILE = 1_000_000


def lines(*rows):
    """Each row is (begin, end, WKT), and may add a first and last day."""
    records = [
        (1, b * MILE, e * MILE, shapely.from_wkt(wkt).wkb, *(days or (0, 99))) for b, e, wkt, *days in rows
    ]
    return pd.DataFrame(records, columns=["_route", "_begin", "_end", "geometry", "_first_day", "_last_day"])


def targets(*extents, day=0, route=1):
    frame = (pd.DataFrame(extents, columns=["_begin", "_end"]) * MILE).astype(np.int64)
    return frame.assign(_route=route, _day=day)


def assert_same(shape, wkt):
    assert shape.equals_exact(shapely.from_wkt(wkt), 1e-6), shape


def test_matches_shapely_on_a_winding_line():
    rng = np.random.default_rng(0)
    in_metres = shapely.LineString(np.cumsum(rng.uniform(-20, 100, (40, 2)), axis=0))
    local = pyproj.Proj(proj="tmerc", lon_0=-84, lat_0=38, ellps="WGS84")
    in_degrees = shapely.transform(in_metres, lambda x, y: local(x, y, inverse=True), interleaved=False)
    extents = np.sort(rng.uniform(0, 1, (20, 2)), axis=1)
    for extent, shape in zip(
        extents, cut_lines(targets(*extents), lines((0, 1, in_degrees.wkt))), strict=True
    ):
        found = shapely.transform(shape, local, interleaved=False)
        assert found.hausdorff_distance(substring(in_metres, *extent, normalized=True)) < 0.05


def test_joins_forward_backward_and_repeated_lines():
    road = lines(
        (0, 1, "LINESTRING (0 0, 1 0)"), (0, 1, "LINESTRING (0 0, 1 0)"), (2, 1, "LINESTRING (2 0, 1 0)")
    )
    across, beyond = cut_lines(targets((0.5, 1.25), (2, 3)), road)
    assert_same(across, "LINESTRING (0.5 0, 1 0, 1.25 0)")
    assert beyond is None
    assert cut_lines(targets((0, 1), route=2), road)[0] is None
    assert cut_lines(targets((0, 1)), road[:0])[0] is None


def test_milepoints_run_on_between_the_parts_of_a_line():
    (shape,) = cut_lines(targets((0.5, 2.5)), lines((0, 3, "MULTILINESTRING ((0 0, 1 0), (2 0, 3 0))")))
    assert_same(shape, "MULTILINESTRING ((0.5 0, 1 0), (2 0, 2.5 0))")


def test_uses_the_alignment_nearest_in_time():
    road = lines((0, 1, "LINESTRING (0 0, 1 0)", 0, 9), (0, 1, "LINESTRING (0 1, 0 2)", 10, 19))
    assert_same(cut_lines(targets((0, 1), day=9), road)[0], "LINESTRING (0 0, 1 0)")
    assert_same(cut_lines(targets((0, 1), day=50), road)[0], "LINESTRING (0 1, 0 2)")


def test_measures_from_coordinates_to_the_milepoint():
    points = targets((0.5, 0.5), (1, 1), (5, 5)).assign(longitude=[0.5, 1, 1], latitude=[0.001, 0, 0])
    road = lines((0, 1, "LINESTRING (0 0, 1 0)"), (1, 2, "LINESTRING (1 0, 2 0)"))
    assert distances_m(points, road) == pytest.approx([110.57, 0, np.nan], abs=0.01, nan_ok=True)


def snap(road, longitude, latitude, day=0):
    unnamed = {"route_id": None, "road_name": None, "is_ramp": False}
    tile = (longitude // snapping.TILE_DEGREES, latitude // snapping.TILE_DEGREES)
    on_tile = snapping.spread_over_tiles(road.assign(**unnamed), 75).query(
        "_column == @tile[0] and _row == @tile[1]"
    )
    point = pd.DataFrame([{"longitude": longitude, "latitude": latitude, "_day": day} | unnamed])
    (found,) = snapping.snap_points(tile, point, on_tile, LocateSettings())[["_route", "_tick"]].to_numpy()
    return found[0], round(found[1] / MILE, 3)


@pytest.mark.parametrize(("ends", "milepoint"), [((0, 10), 0.9), ((10, 0), 9.1)])
def test_snapping_counts_the_gaps_between_parts_as_drawing_does(ends, milepoint):
    road = lines((*ends, "MULTILINESTRING ((0 0, 0.01 0), (0.09 0, 0.1 0))"))
    assert snap(road, 0.009, 0.0001) == (1, milepoint)


def test_a_long_line_goes_to_each_tile_only_in_part():
    along = np.linspace(0, 3, 20_001)
    road = lines((0, 300, shapely.LineString(np.column_stack([along, along])).wkt))
    vertices = shapely.get_num_coordinates(shapely.from_wkb(snapping.spread_over_tiles(road, 75)["geometry"]))
    assert vertices.sum() < 1.2 * len(along)
    assert snap(road, 2.1, 2.1) == (1, pytest.approx(210, abs=0.1))


def test_the_date_chooses_among_alignments_but_not_a_distant_road():
    def beside(metres, *days):
        return (0, 1, f"LINESTRING (0 {metres / 110_574}, 0.01 {metres / 110_574})", *days)

    assert snap(lines(beside(0, 50, 99), beside(70, 0, 99)).assign(_route=[1, 2]), 0.005, 0)[0] == 1
    assert snap(lines(beside(0, 50, 99), beside(3, 0, 49)).assign(_route=[1, 2]), 0.005, 0)[0] == 2
    remeasured = lines(beside(0, 50, 99), (5, 6, *beside(40, 0, 49)[2:]))
    assert snap(remeasured, 0.005, 0) == (1, 5.5)


def test_overlapping_finds_every_pair_in_order():
    rng = np.random.default_rng(0)
    begins, lows = np.sort(rng.integers(100, size=60)), rng.integers(100, size=50)
    ends, highs = begins + rng.choice([0, 2, 90], 60), lows + rng.choice([0, 5], 50)
    expected = np.nonzero((begins <= highs[:, None]) & (ends >= lows[:, None]))
    np.testing.assert_array_equal(ranges.overlapping(begins, ends, lows, highs), expected)
