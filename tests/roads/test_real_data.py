"""The shipped road studies on the agencies' own files. Run with `-s` to see the figures."""

import linref
import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from crashlake.roads import Network, locate_crashes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def washington(run_study, real_data):
    jobs = ["ingest", "locate", "screen_network"]
    return run_study(
        "conf/washington.yml", data=real_data, jobs=jobs, changes=["screen_network.last_year=2007"]
    )


@pytest.fixture(scope="module")
def kentucky(run_study, real_data):
    return run_study("conf/kentucky-county.yml", data=real_data, jobs=["ingest", "locate"])


def test_washington_counts(washington):
    is_same_year = "match_status = 'route_milepoint' AND NOT is_nearest_in_time"
    totals = washington.read("located_crashes").selectExpr(
        "count(*)", f"count_if({is_same_year})", "sum(aadt)"
    )
    assert tuple(totals.first()) == (183_401, 158_392, pytest.approx(8_828_605_050.7, abs=1))


def test_washington_overlay_agrees_with_linref(washington):
    """linref overlays intervals, so the begin-only layers get their ends here first."""
    in_2007 = "coalesce(valid_from <= '2007-07-01', true) AND coalesce(valid_to >= '2007-07-01', true)"
    names = {"begin_milepoint": "begin", "end_milepoint": "end"}
    rows, ours = (
        washington.read(table).filter(in_2007).drop("geometry").toPandas().rename(columns=names)
        for table in ("road_layers", "road_segments")
    )
    roads = rows.query("layer == 'roads'").sort_values(["route_id", "begin"], ignore_index=True)
    starts_run = (roads["begin"] != roads["end"].shift()) | (roads["route_id"] != roads["route_id"].shift())
    run_ends = roads[starts_run.shift(-1, fill_value=True)][["route_id", "end"]].sort_values("end")

    def with_ends(layer, value, longest):
        events = rows[rows["layer"] == layer].sort_values(["begin", value]).drop(columns="end")
        events = events.drop_duplicates(["route_id", "begin"], keep="last")
        events = pd.merge_asof(
            events, run_ends, left_on="begin", right_on="end", by="route_id", direction="forward"
        )
        following = events.groupby("route_id")["begin"].shift(-1).fillna(np.inf)
        events["end"] = np.minimum(events["end"], np.minimum(following, (events["begin"] + longest).round(6)))
        return events.query("end > begin").sort_values(["route_id", "begin"], ignore_index=True)

    layers = {
        "aadt": roads,
        "grade_pct": with_ends("grades", "grade_pct", np.inf),
        "curve_deg": with_ends("curves", "curve_deg", 0.05),
    }
    lrs = linref.LRS(key_col="route_id", beg_col="begin", end_col="end", closed="left_mod")
    frames = [layer[["route_id", "begin", "end"]].lr.set_lrs(lrs) for layer in layers.values()]
    theirs = linref.integrate(frames, inverse_col=list(layers)).dropna(subset="aadt")
    for value, layer in layers.items():
        theirs[value] = layer[value].reindex(theirs[value]).to_numpy()

    paired = pd.merge_asof(
        theirs.astype({"route_id": ours["route_id"].dtype}).sort_values("begin"),
        ours.sort_values("begin"),
        on="begin",
        by="route_id",
        suffixes=("", "_ours"),
    )
    print(f"\nlinref: {len(theirs):,} pieces, ours {len(ours):,}, {ours['length_mi'].sum():,.2f} miles")
    assert (theirs["end"] - theirs["begin"]).sum() == pytest.approx(ours["length_mi"].sum())
    assert (paired["end"] <= paired["end_ours"]).all()
    for value in layers:
        np.testing.assert_array_equal(paired[value], paired[f"{value}_ours"])


def share_found(sites, crashes, score):
    """The share of these crashes on the top 5% of miles by a score per mile. Ties share equally."""
    found = pd.merge_asof(crashes, sites, left_on="milepoint", right_on="begin_milepoint", by="route_id")
    is_on_site = (found["milepoint"] < found["end_milepoint"]) | (
        found["is_run_end"].eq(True) & (found["milepoint"] == found["end_milepoint"])
    )

    def density(rows):
        return -(rows[score] / rows["length_mi"]).round(9)

    miles = sites["length_mi"].groupby(density(sites)).sum().cumsum()
    later = density(found[is_on_site]).value_counts().reindex(miles.index, fill_value=0).cumsum()
    return np.interp(0.05 * miles.iloc[-1], miles, later) / len(crashes)


def test_washington_rankings_find_later_crashes(washington):
    place = ["route_id", "begin_milepoint", "end_milepoint", "length_mi", "is_run_end"]
    scores = ["observed", "expected", "observed_severe", "expected_severe"]
    segments = washington.read("site_rankings").filter("site_kind = 'segment'").groupBy(place)
    sites = (
        segments.agg(*(F.sum(name).alias(name) for name in scores)).toPandas().sort_values("begin_milepoint")
    )
    later = washington.read("located_crashes").filter("year > 2007 AND segment_id IS NOT NULL")
    later = later.select("route_id", "milepoint", "severity").toPandas().sort_values("milepoint")

    of_all = {score: share_found(sites, later, score) for score in scores}
    of_severe = {
        score: share_found(sites, later[later["severity"].isin(["K", "A"])], score) for score in scores
    }
    print("\n", pd.DataFrame({"all": of_all, "severe": of_severe}))
    assert of_all["expected"] >= max(0.577, of_all["observed"])
    assert of_severe["expected_severe"] >= 0.33


def test_kentucky_is_located(kentucky):
    statuses = kentucky.read("located_crashes").toPandas()["match_status"]
    print("\n", statuses.value_counts())
    assert len(statuses) == 3_080
    assert statuses.isin(["route_milepoint", "coordinates"]).mean() >= 0.98


def test_snapping_finds_the_coded_route_when_it_is_hidden(kentucky):
    crashes = kentucky.read("crashes").dropna(subset="route_id").withColumnRenamed("route_id", "coded")
    located = locate_crashes(crashes.drop("milepoint"), Network(kentucky.read("road_layers"))).toPandas()
    # The police record has no section, so either side of a divided road is the coded route.
    either_side = located["route_id"].str.replace(r"-010$", "-000", regex=True)
    exact, found = ((routes == located["coded"]).mean() for routes in (located["route_id"], either_side))
    print(f"\n{len(located):,} coded crashes: {found:.1%} on their route, {exact:.1%} on its cardinal side")
    assert found >= 0.9
