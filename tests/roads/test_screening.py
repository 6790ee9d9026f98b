import datetime

import numpy as np
import pandas as pd
import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.roads import LocateSettings, Network, ScreenSettings, locate_crashes, screen_network
from crashlake.roads.patterns import comparable_crashes
from crashlake.roads.period import study_period


def months(*years, crashes=100):
    return [(year, month, crashes) for year in years for month in range(1, 13)]


def period(rows, **settings):
    days = study_period(pd.DataFrame(rows, columns=["year", "month", "crashes"]), ScreenSettings(**settings))
    return [str(day) for day in np.array(days, "datetime64[D]")]


@pytest.mark.parametrize(
    "rows",
    [
        months(2020, 2021),
        [(2020, None, 1200), (2021, None, 1200), (None, None, 7)],
        [*months(2020, 2021), (1900, 1, 40), (2019, 3, 1), (2022, 2, 2), (9999, None, 1)],
        [*months(2020, 2021, crashes=1), (2002, 5, 1)],
        [*months(2020, 2021, crashes=10), (2019, 2, 1)],
        [(2020, 1, 1), (2021, 12, 1)],
    ],
)
def test_the_period_is_the_months_that_the_files_cover(rows):
    assert period(rows) == ["2020-01-01", "2021-12-31"]


def test_missing_years_are_not_counted_as_safe_ones():
    with pytest.raises(CrashlakeError, match="between 2018-12 and 2020-01"):
        period(months(2018, 2020))
    assert period(months(2018, 2020), first_year=2019) == ["2020-01-01", "2020-12-31"]
    with pytest.raises(CrashlakeError, match="no crash has a date"):
        period(months(2018), first_year=2019)


def test_crashes_are_counted_where_the_traffic_is(spark):
    roads = [("1-000", 0.0, 0.2), ("1-010", 0.2, 0.0), ("2-000", 0.0, 999.0), ("3-010", 0.0, 0.1)]
    names = ["layer", "aadt", "route_id", "begin_milepoint", "end_milepoint"]
    layers = spark.createDataFrame([("roads", 900, *road) for road in roads], names)
    network = Network(layers, LocateSettings(tolerance_mi=0.01)).keep()
    places = [("1-000", 0.15), ("1-010", 0.15), ("1-000", 0.205), ("2-000", 3.0), ("3-010", 0.0)]
    records = [(str(index), *place, datetime.date(2020, 1, 1)) for index, place in enumerate(places)]
    crashes = spark.createDataFrame(records, ["crash_id", "route_id", "milepoint", "crash_date"])
    located, settings = locate_crashes(crashes, network).cache(), ScreenSettings(min_class_crashes=1)
    found = screen_network(located, network.segments(), settings)

    sites = {row.site_id: row for row in found.rankings.filter("site_kind = 'segment'").collect()}
    assert {name: site.observed for name, site in sites.items()} == {
        "1-000@0.0": 0,
        "1-000@0.1": 3,
        "3-010@0.0": 1,
    }
    assert found.coverage.set_index("outcome")["crashes"]["on road with a placeholder end"] == 1
    listed = comparable_crashes(located, network.segments(), sites["1-000@0.1"].asDict(), settings)
    assert sorted(row.crash_id for row in listed.filter("is_at_site").collect()) == ["0", "1", "2"]
