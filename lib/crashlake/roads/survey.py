"""What must be known of all the layers at once: their routes, their columns and their dates."""

import re

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import to_arrow
from crashlake.lake.marks import Mark
from crashlake.roads import ranges
from crashlake.roads.route_ids import cardinal_key, route_code, route_key
from crashlake.roads.settings import LocateSettings
from crashlake.roads.sheets import Layer, Rules

_STRUCTURE = {
    "layer",
    "route_id",
    "begin_milepoint",
    "end_milepoint",
    "extent",
    "valid_from",
    "valid_to",
    "geometry",
    "source_file",
}
_ROWS_PER_BIN = 8


def value_fields(layers: DataFrame) -> list[StructField]:
    """The columns that describe the road."""
    return [field for field in layers.schema if field.name not in _STRUCTURE]


def survey_layers(rows: DataFrame, values: list[StructField], settings: LocateSettings) -> Rules:
    """The overlay's rules, from the usable rows. A column with no `layers` mark is in any layer."""
    summary = rows.groupBy("layer", "_first_day").agg(
        F.max("_last_day").alias("_last_day"), F.max("_needs_end").alias("has_ends")
    )
    editions = to_arrow(summary).to_pandas()
    with_ends = sorted(set(editions["layer"][editions["has_ends"]]))
    if not with_ends:
        raise CrashlakeError(
            "locate: no roadway layer has a row with a route, a begin and an end milepoint. "
            "Add a source with the road inventory, or check that its columns are mapped."
        )
    for name in settings.base_layers:
        if name not in with_ends:
            raise unknown_name("layer with both ends", name, with_ends, "locate.base_layers")

    layers = []
    for name, edition in editions.groupby("layer"):
        fields = [field for field in values if name in field.metadata.get("layers", [name])]
        first, last = edition[["_first_day", "_last_day"]].to_numpy(np.int64).T
        opens, closes = ranges.runs(first, last, tolerance=1)
        layers.append(
            Layer(
                name=str(name),
                columns=tuple(field.name for field in fields),
                cardinal_columns=tuple(f.name for f in fields if f.metadata.get(Mark.CARDINAL)),
                is_base=name in (settings.base_layers or with_ends),
                periods=tuple(zip(opens.tolist(), closes.tolist(), strict=True)),
            )
        )
    tolerance, point_length = ranges.to_ticks([settings.tolerance_mi, settings.point_length_mi])
    return Rules(tuple(layers), int(tolerance), int(point_length))


def survey_routes(rows: DataFrame, settings: LocateSettings) -> pd.DataFrame:
    """One row for each `spelling` of a route id, with the facts of its route.

    `_low` and `_high` are the route's extreme ticks. The join divides a route into bins of
    `_bin_width` ticks from `_low`; the last is open-ended, so that a placeholder end such as 999
    costs nothing.
    """
    summary = rows.groupBy("spelling").agg(
        F.count("*").alias("rows"),
        F.max("_needs_end").alias("has_ends"),
        F.min("_begin").alias("_low"),
        F.max("_begin").alias("last_begin"),
        F.max("_end").alias("_high"),
    )
    spellings = to_arrow(summary).to_pandas()
    spellings = spellings.sort_values(["rows", "spelling"], ascending=[False, True])
    suffixes = settings.cardinal_suffix, settings.non_cardinal_suffix
    is_ramp = re.compile(settings.ramp_routes).search
    spellings["_route"] = [route_code(route_key(spelling)) for spelling in spellings["spelling"]]
    by_route = spellings.groupby("_route")
    route_ids = by_route["spelling"].transform("first")
    low = by_route["_low"].transform("min")
    last_bin = by_route["rows"].transform("sum") // _ROWS_PER_BIN
    return spellings[["spelling", "rows", "_route"]].assign(
        _cardinal_route=[route_code(cardinal_key(route_id, *suffixes)) for route_id in route_ids],
        _route_id=route_ids,
        _is_ramp_route=[bool(is_ramp(route_id)) for route_id in route_ids],
        _has_road=by_route["has_ends"].transform("max"),
        _low=low,
        _high=by_route["_high"].transform("max"),
        _last_bin=last_bin,
        _bin_width=(by_route["last_begin"].transform("max") - low) // (last_bin + 1) + 1,
    )
