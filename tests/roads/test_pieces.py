import numpy as np
import pyarrow as pa
import pytest

from crashlake.roads import ranges, sheets
from crashlake.roads.pieces import overlay_routes
from crashlake.roads.ranges import EARLIEST_DAY, LATEST_DAY
from crashlake.roads.sheets import EXTENTS, Layer, Rules
from tests.roads.brute_force import (
    ALWAYS,
    LAYERS,
    MAINLINE,
    OTHER_SIDE,
    POINT_CELLS,
    SPELLINGS,
    VALUES,
    Reference,
    random_crashes,
    random_rows,
)

ROUTES = list(SPELLINGS)
OPEN_DAYS = dict(zip(ALWAYS, (EARLIEST_DAY, LATEST_DAY), strict=True))


def overlay(rows):
    records = [
        {
            "_route": ROUTES.index(row.route),
            "_cardinal_route": ROUTES.index(MAINLINE if row.route == OTHER_SIDE else row.route),
            "_layer": list(LAYERS).index(row.layer),
            "_extent": EXTENTS.index(LAYERS[row.layer][0]),
            "_begin": round(min(row.ends) * 1e6),
            "_end": round(max(row.ends) * 1e6),
            "_first_day": OPEN_DAYS.get(row.days[0], row.days[0]),
            "_last_day": OPEN_DAYS.get(row.days[1], row.days[1]),
            **{name: row.value if layer == row.layer else None for layer, (_, name) in LAYERS.items()},
        }
        for row in rows
    ]
    table = pa.Table.from_pylist(records, pa.schema([(name, pa.int64()) for name in records[0]]))
    layers = []
    for index, (layer, (extent, name)) in enumerate(LAYERS.items()):
        days = np.array([(r["_first_day"], r["_last_day"]) for r in records if r["_layer"] == index])
        periods = tuple(zip(*ranges.runs(*days.T, 1), strict=True))
        layers.append(Layer(layer, (name,), (name,) if name == "aadt" else (), extent == "interval", periods))
    return overlay_routes(table, Rules(tuple(layers), 50, POINT_CELLS * 10_000)).to_pylist()


@pytest.mark.parametrize("seed", range(60))
def test_each_crash_has_at_most_one_piece_and_it_is_what_brute_force_finds(seed):
    rows = random_rows(seed)
    pieces, reference = overlay(rows), Reference(rows)
    for route, half_cells, day in random_crashes(seed, 150):
        found = [
            [piece[name] for name in VALUES]
            for piece in pieces
            if piece["_route"] == ROUTES.index(route)
            and piece["_start"] <= half_cells * 5_000 < piece["_stop"]
            and piece["_since"] <= day <= piece["_until"]
        ]
        expected, _ = reference.join(route, half_cells, day)
        assert found == ([] if expected is None else [expected]), (route, half_cells, day)


@pytest.mark.parametrize("seed", range(10))
def test_equal_neighbours_are_merged(seed):
    segments = [piece for piece in overlay(random_rows(seed)) if piece["_since"] == piece["_first_day"]]
    for one in segments:
        for other in segments:
            if all(one[name] == other[name] for name in ("_route", *VALUES)):
                share_a_day = (
                    one["_first_day"] <= other["_last_day"] and other["_first_day"] <= one["_last_day"]
                )
                assert not (share_a_day and one["_end"] == other["_begin"])
                is_same_place = all(one[name] == other[name] for name in ("_begin", "_end", "_stop"))
                assert not (is_same_place and one["_last_day"] + 1 == other["_first_day"])


@pytest.mark.parametrize("seed", range(5))
def test_row_order_and_batch_size_change_nothing(seed, monkeypatch):
    rows = random_rows(seed)
    whole = overlay(rows)
    monkeypatch.setattr(sheets, "_ROWS_AT_ONCE", 20)
    assert sorted(map(str, overlay(rows[::-1]))) == sorted(map(str, whole))
