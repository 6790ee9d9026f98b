"""Figures draw the quantities that they claim to."""

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.patches import StepPatch

from crashlake.carriers.ranking import cutoff
from crashlake.report import carrier_plots, injury_plots, road_plots
from crashlake.report.drawing import to_svg
from tests.report import made_up


def test_the_strip_chart_keeps_every_crash_and_leaves_gaps_empty():
    segments = made_up.frame(
        "begin_milepoint end_milepoint observed", (0, 0.01, 3), (0.01, 0.1, 1), (0.3, 0.4, 5)
    )
    figure = road_plots.strip_chart(segments.assign(predicted=1.0, expected=2.0, aadt=np.nan))
    (axes,) = figure.axes
    observed = next(patch for patch in axes.patches if isinstance(patch, StepPatch)).get_data()
    np.testing.assert_allclose(observed.values, [40, np.nan, np.nan, 50])


@pytest.mark.parametrize(("spacing", "views"), [(1, 2), (200, 1)])
def test_the_map_is_small_and_has_a_close_up_of_bunched_sites(spacing, views):
    lines = [
        shapely.LineString([(-120 + step / 1000, 47), (-120 + step / 1000, 47.01)]).wkb
        for step in range(2000)
    ]
    sites = pd.DataFrame({"geometry": [*lines[: 10 * spacing : spacing], None], "rank": range(1, 12)})
    figure = road_plots.site_map(
        sites.assign(route_id="5", begin_milepoint=1.5), pd.DataFrame({"geometry": lines})
    )
    svg = to_svg(figure, "map")
    assert len(figure.axes) == views and "#10: 5, mile 1.5" in svg and len(svg) < 100_000


def test_each_function_shows_its_worst_residual_curve():
    points = made_up.frame(
        "road_class against value cumulative_residual",
        *(("rural", "predicted", value, 1) for value in (1, 2)),
        *(("rural", "aadt", value, 9) for value in (100, 200)),
        *(("urban", "predicted", value, 1) for value in (1, 2)),
    )
    figure = road_plots.residuals(points.assign(location_type="open_road", bound=5))
    assert [axes.get_xlabel() for axes in figure.axes] == ["vehicles a day", "predicted crashes at a site"]


def test_the_cut_off_is_recovered_from_any_rows_and_the_shading_is_the_chance():
    scores = made_up.carrier_scores(400, 0.8)
    limit = carrier_plots.worst_cutoff(scores.tail(40))
    assert limit == pytest.approx(cutoff(scores["theta_mean"].to_numpy(), scores["theta_sd"].to_numpy(), 0.1))
    chosen = carrier_plots.contrasting_carriers(scores, limit)
    shading = carrier_plots.posteriors(chosen, limit).axes[0].collections
    areas = [sum(shapely.Polygon(path.vertices).area for path in fill.get_paths()) for fill in shading]
    np.testing.assert_allclose(areas, chosen["prob_worst"], atol=0.005)


def test_the_interval_of_macro_f1_covers_the_truth():
    shares = np.array([[2, 1, 1, 0], [1, 5, 3, 1], [0, 2, 20, 9], [0, 1, 9, 45]]) / 100
    random, truth = np.random.default_rng(1), injury_plots.macro_f1(shares * 1e6)
    samples = [made_up.confusion(random.multinomial(1500, shares.ravel()), f"m{n}") for n in range(80)]
    scores = injury_plots.model_scores(pd.concat(samples))
    assert 0.87 <= ((scores["macro_f1_low"] <= truth) & (truth <= scores["macro_f1_high"])).mean() < 1
