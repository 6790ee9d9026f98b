"""Random faulty layers, and a slow join that applies the documented rules to one crash at a time.

The join works in cells of a hundredth of a mile and shares no code with the package.
"""

import datetime
import random
from dataclasses import dataclass
from functools import cache

from pyspark.sql import functions as F

from crashlake.lake.marks import Mark

CELLS, DAYS, POINT_CELLS = 40, 12, 2
MAINLINE, OTHER_SIDE = "001-US-0060  -000", "001-US-0060  -010"
SPELLINGS = {
    MAINLINE: [MAINLINE, MAINLINE, "1-us-60-0", "001 US-60"],
    OTHER_SIDE: [OTHER_SIDE, OTHER_SIDE, "1-US-60-10"],
    "007": ["007", "007", "7.0", " 7"],
}
LAYERS = {
    "traffic": ("interval", "aadt"),
    "speed": ("interval", "speed_limit_mph"),
    "grades": ("until_next", "grade_pct"),
    "curves": ("point", "curve_deg"),
}
VALUES = [column for _, column in LAYERS.values()]
ALWAYS = (-1000, 1000)


@dataclass(frozen=True)
class Row:
    layer: str
    route: str
    spelling: str
    ends: tuple
    """Milepoints as a file would have them: drifted, and perhaps reversed."""
    days: tuple
    value: int | None

    @property
    def cells(self):
        return sorted(round(end * 100) for end in self.ends)


def random_rows(seed):
    rng = random.Random(seed)
    rows = []
    for layer in LAYERS:
        editions = rng.choice([[ALWAYS], [(0, 3), (4, 7)], [(0, 2), (8, 11)], None])
        for route, spellings in SPELLINGS.items():
            for _ in range(rng.randint(1, 9)):
                begin = rng.randrange(CELLS)
                cells = rng.sample([begin, min(CELLS, begin + rng.randint(0, 12))], 2)
                ends = tuple(cell / 100 + rng.choice([0, 0, 2e-5, -2e-5]) for cell in cells)
                first, last = sorted(rng.choices(range(DAYS), k=2))
                days = rng.choice(editions or [(first, last), (first, ALWAYS[1]), (ALWAYS[0], last)])
                ends = ends if LAYERS[layer][0] == "interval" else ends[:1]
                row = Row(layer, route, rng.choice(spellings), ends, days, rng.choice([1, 1, 2, 3, None]))
                rows += [row] * rng.choice([1, 1, 1, 2])
    return rows


def random_crashes(seed, count):
    """(route, half-cells along it, day)."""
    rng = random.Random(seed)
    return [
        (rng.choice(list(SPELLINGS)), rng.randint(-2, 2 * CELLS + 2), rng.randint(-2, DAYS + 2))
        for _ in range(count)
    ]


class Reference:
    def __init__(self, rows):
        self.rows = rows
        self.in_force, self.road = cache(self.in_force), cache(self.road)

    def join(self, route, half_cells, day):
        """The crash's values, or None, and whether any are from another day."""
        cell, is_on_boundary = half_cells // 2, half_cells % 2 == 0
        for near in by_distance(day):
            for at in (cell, cell - 1) if is_on_boundary else (cell,):
                if at in self.road(route, near):
                    is_borrowed = near != day or not all(self.has_rows(layer, day) for layer in LAYERS)
                    return [self.value(layer, route, at, near) for layer in LAYERS], is_borrowed
        return None, None

    def value(self, layer, route, cell, day):
        own = self.winner(self.in_force(layer, route, day), route, cell, day)
        if own is None and layer == "traffic" and route == OTHER_SIDE:
            return self.winner(self.in_force(layer, MAINLINE, day), route, cell, day)
        return own

    def winner(self, rows, route, cell, day):
        def precedence(row):
            ticks = [round(end * 1e6) for end in row.ends]
            return row.days[0], min(ticks), -max(ticks), row.value or 0

        covering = [row for row in rows if self.covers(row, rows, cell, self.road(route, day))]
        return max(covering, key=precedence).value if covering else None

    @staticmethod
    def covers(row, rows, cell, road):
        extent, begin = LAYERS[row.layer][0], row.cells[0]
        if extent == "interval":
            return begin <= cell < row.cells[1]
        is_superseded = any(begin < other.cells[0] <= cell for other in rows)
        crosses_gap = any(at - 1 in road and at not in road for at in range(begin, cell + 1))
        is_too_far = extent == "point" and cell >= begin + POINT_CELLS
        return begin <= cell and not (is_superseded or crosses_gap or is_too_far)

    def road(self, route, day):
        rows = self.in_force("traffic", route, day) + self.in_force("speed", route, day)
        return {cell for row in rows for cell in range(*row.cells)}

    def in_force(self, layer, route, day):
        day = next(near for near in by_distance(day) if self.has_rows(layer, near))
        return [
            r for r in self.rows if (r.layer, r.route) == (layer, route) and r.days[0] <= day <= r.days[1]
        ]

    def has_rows(self, layer, day):
        return any(row.layer == layer and row.days[0] <= day <= row.days[1] for row in self.rows)


@cache
def by_distance(day):
    return sorted(range(-3, DAYS + 4), key=lambda near: abs(near - day))


def date(day):
    return None if day in ALWAYS else datetime.date(2020, 1, 1) + datetime.timedelta(day)


def layers_frame(spark, rows):
    records = [
        (
            *(row.layer, row.spelling, *(*row.ends, None)[:2], LAYERS[row.layer][0], *map(date, row.days)),
            *(row.value if layer == row.layer else None for layer in LAYERS),
        )
        for row in rows
    ]
    structure = (
        "layer string, route_id string, begin_milepoint double, end_milepoint double, extent string, "
        "valid_from date, valid_to date"
    )
    frame = spark.createDataFrame(records, ", ".join([structure, *(f"{name} int" for name in VALUES)]))
    values = (
        F.col(name).alias(name, metadata={"layers": [layer], Mark.CARDINAL.value: name == "aadt"})
        for layer, (_, name) in LAYERS.items()
    )
    return frame.select(*frame.columns[: -len(VALUES)], *values)
