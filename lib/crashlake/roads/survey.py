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
from crashlake.roads import ranges, units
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


def survey(rows: DataFrame) -> pd.DataFrame:
    """The usable rows and the bare lines, summed up by layer, route and first day."""
    is_usable = F.col("_is_usable")
    summary = (
        rows.filter(is_usable | F.col("_is_bare_line"))
        .groupBy("layer", "spelling", "_first_day")
        .agg(
            F.count_if(is_usable).alias("rows"),
            F.count_if("_is_bare_line").alias("bare_lines"),
            F.max("_is_measured_line").alias("has_measured_line"),
            F.max(is_usable & F.col("_needs_end")).alias("has_ends"),
            F.max(F.when(is_usable, F.col("_last_day"))).alias("_last_day"),
            F.min("_begin").alias("_low"),
            F.max("_begin").alias("last_begin"),
            F.max(F.when(units.has_placeholder_end(), F.col("_begin")).otherwise(F.col("_end"))).alias(
                "_high"
            ),
        )
    )
    return to_arrow(summary).to_pandas()


def overlay_rules(summary: pd.DataFrame, values: list[StructField], settings: LocateSettings) -> Rules:
    """The rules for a `survey`'s layers. A column with no `layers` mark is in any layer."""
    editions = summary[summary["rows"] > 0]
    with_ends = sorted(editions["layer"][editions["has_ends"]].unique())
    if not with_ends:
        raise CrashlakeError(
            "locate: no roadway layer has a row with a route, a begin and an end milepoint. "
            "Add a source with the road inventory, or check that its columns are mapped."
        )
    for base in settings.base_layers:
        if base not in with_ends:
            raise unknown_name("layer with both ends", base, with_ends, "locate.base_layers")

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


def route_spellings(summary: pd.DataFrame, settings: LocateSettings) -> pd.DataFrame:
    """One row for each `spelling` of a route id in a `survey`, with its `rows` and its route's facts.

    `_low` and `_high` are the route's extreme ticks. The join divides a route into bins of
    `_bin_width` ticks from `_low`; the last is open-ended, so that a placeholder end costs nothing.
    """
    spellings = summary.groupby("spelling", as_index=False).agg({"rows": "sum"})
    spellings = spellings.sort_values(["rows", "spelling"], ascending=[False, True])
    spellings["_route"] = [route_code(route_key(spelling)) for spelling in spellings["spelling"]]
    summary = summary.merge(spellings[["spelling", "_route"]])
    by_route = summary.groupby("_route").agg(
        _route_rows=("rows", "sum"),
        _has_road=("has_ends", "max"),
        _has_measured_line=("has_measured_line", "max"),
        _low=("_low", "min"),
        _last_begin=("last_begin", "max"),
        _high=("_high", "max"),
    )
    routes = by_route.dropna().astype(dict.fromkeys(["_low", "_last_begin", "_high"], np.int64))
    route_ids = spellings.groupby("_route")["spelling"].first()[routes.index]
    suffixes = settings.cardinal_suffix, settings.non_cardinal_suffix
    cardinal = pd.Series([route_code(cardinal_key(name, *suffixes)) for name in route_ids], routes.index)
    bare_lines = summary.groupby(["_route", "_first_day"])["bare_lines"].sum().groupby("_route").max()
    is_ramp = re.compile(settings.ramp_routes).search
    last_bin = routes.pop("_route_rows") // _ROWS_PER_BIN
    routes = routes.assign(
        _route_id=route_ids,
        _cardinal_route=cardinal,
        _cardinal_route_id=cardinal.map(route_ids[routes["_has_road"]]).where(cardinal != routes.index),
        _is_ramp_route=[bool(is_ramp(name)) for name in route_ids],
        _uses_bare_line=(bare_lines[routes.index] == 1) & ~routes["_has_measured_line"],
        _last_bin=last_bin,
        _bin_width=(routes["_last_begin"] - routes["_low"]) // (last_bin + 1) + 1,
    )
    return spellings.merge(routes.drop(columns="_last_begin").reset_index())
