"""A site's crashes, and the kinds of crash that it has more of than similar roads do."""

import datetime
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy import stats

from crashlake.lake.frames import to_arrow
from crashlake.lake.table import quoted
from crashlake.roads import ranges, units
from crashlake.roads.functions import INTERSECTION, RAMP
from crashlake.roads.screening import is_intersection, on_screened_road, road_class
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.sites import DRIFT

ATTRIBUTES = ("collision_type", "severity", "light", "surface", "weather")
_FALSE_DISCOVERY_RATE = 0.05
_LEAST_CRASHES = 2

Site = dict[str, Any]
"""A row of `site_rankings`."""


def comparable_crashes(
    located_crashes: DataFrame, segments: DataFrame, site: Site, settings: ScreenSettings
) -> DataFrame:
    """The site's crashes, marked `is_at_site`, and the others of its period, class and type."""
    road = F.col("is_ramp_route").alias("_on_ramp"), road_class(segments, settings).alias("_class")
    crashes = on_screened_road(located_crashes, segments, *road).filter(~units.has_placeholder_end())
    epoch = datetime.date(1970, 1, 1)
    period = ((site[end] - epoch).days for end in ("period_from", "period_to"))
    crashes = crashes.filter(units.crash_day(crashes).between(*period))
    crashes = crashes.filter(F.col("_on_ramp") == (site["location_type"] == RAMP))
    if settings.separate_intersections and site["location_type"] != RAMP:
        crashes = crashes.filter(is_intersection(crashes) == (site["location_type"] == INTERSECTION))
    crashes = crashes.withColumn("is_at_site", _is_at(site))
    is_comparable = F.col("is_at_site") | (F.col("_class") == site["road_class"])
    return crashes.filter(is_comparable).select(*map(quoted, located_crashes.columns), "is_at_site")


def crash_patterns(crashes: DataFrame) -> pd.DataFrame:
    """The over-represented values of each attribute, from `comparable_crashes`."""
    values = {name: units.optional(crashes, name, "string") for name in ATTRIBUTES}
    long = crashes.select("is_at_site", *values.values()).unpivot(
        "is_at_site", list(values), "attribute", "value"
    )
    counts = (
        long.dropna()
        .groupBy("attribute", "value")
        .agg(F.count_if("is_at_site").alias("crashes"), F.count_if(~F.col("is_at_site")).alias("elsewhere"))
    )
    return over_represented(to_arrow(counts).to_pandas())


def over_represented(counts: pd.DataFrame) -> pd.DataFrame:
    """The rows whose share of `crashes` is beyond chance, given their share `elsewhere`.

    Each gets Fisher's one-sided exact test within its `attribute`. `q_value` allows for the number
    of tests, by Benjamini and Hochberg's rule.
    """
    here, there = (counts.groupby("attribute")[name].transform("sum") for name in ("crashes", "elsewhere"))
    kind = counts["crashes"] + counts["elsewhere"]
    p_values = stats.hypergeom.sf(counts["crashes"] - 1, here + there, kind, here)
    tested = counts.assign(
        share=counts["crashes"] / here,
        usual_share=counts["elsewhere"] / there,
        q_value=stats.false_discovery_control(p_values.clip(0, 1)),
    )
    found = tested[(tested["q_value"] < _FALSE_DISCOVERY_RATE) & (tested["crashes"] >= _LEAST_CRASHES)]
    return found.sort_values(["q_value", "attribute", "value"], ignore_index=True)


def _is_at(site: Site) -> Column:
    begin, end = ranges.to_ticks([site["begin_milepoint"], site["end_milepoint"]]).tolist()
    last = end + DRIFT if site["is_run_end"] else end - DRIFT - 1
    return (F.col("_site_route") == site["route_id"]) & F.col("_tick").between(begin - DRIFT, last)
