from datetime import date

import numpy as np
import pandas as pd
import pytest

from crashlake.carriers.codes import class_codes, items_of
from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import MatrixSettings
from crashlake.carriers.tables import CURRENT, EARLIER
from crashlake.carriers.tally import Citations, Stops, Tally
from tests.carriers.simulated import simulate

NOTHING_LISTED = pd.DataFrame(
    columns=["violation_code", "basic", "violation_group", "description", "severity_weight"]
)


def classed(names, listed=NOTHING_LISTED, facts=None, **settings):
    cited = NOTHING_LISTED.assign(violation_code=names, rows=1, **(facts or {}))
    return class_codes(cited, listed, MatrixSettings(**settings))


def one_carrier(stops, citations, codes):
    """Stops are (day, level, is_hazmat); citations are (stop, code, is_oos, points)."""
    day, level, is_hazmat = map(np.array, zip(*stops, strict=True))
    none = np.zeros(len(stops), int)
    stop, code, is_oos, points = map(np.array, zip(*citations, strict=True))
    cited = Citations(stop, pd.Index(codes["violation_code"]).get_indexer(code), is_oos, points)
    tally = Tally(
        ["1"],
        Stops(none, day.astype("datetime64[D]"), level, none, is_hazmat, none > 0, none > 0),
        cited,
        codes,
    )
    return tally.window(date(2015, 11, 27)).to_pylist()[0]


def test_time_weights_give_a_boundary_day_to_the_newer_band():
    days = [
        "2015-11-28",
        "2015-11-27",
        "2015-05-27",
        "2015-05-26",
        "2014-11-27",
        "2014-11-26",
        "2013-11-27",
        "2013-11-26",
        "NaT",
    ]
    weights = sms_rules().time_weight(np.array(days, "datetime64[D]"), date(2015, 11, 27))
    assert list(weights) == [0, 3, 3, 2, 2, 1, 1, 0, 0]


def test_points_count_a_code_once_and_are_capped_before_the_time_weight():
    row = one_carrier(
        [("2015-11-01", 1, False), ("2014-01-01", 2, False), ("2015-01-01", 5, False)],
        [(0, code, True, 12) for code in ("3931", "3932", "3933")]
        + [(1, "3931", False, 4), (1, "3931", True, 6)],
        classed(["3931", "3932", "3933"]),
    )
    assert row["vehicle_maintenance_points"] == 30 * 3 + 6 * 1
    assert row["vehicle_maintenance_time_weights"] == 3 + 1 + 2
    assert (row["item_citations"], row["item_oos"]) == ([2, 1, 1], [2, 1, 1])
    assert {400: 1, 401: 1, 403: 1}.items() <= dict(
        zip(row["stop_kinds"], row["stop_counts"], strict=True)
    ).items()


def test_an_item_counts_only_at_inspections_that_could_cite_it():
    row = one_carrier(
        [("2015-11-01", 3, True), ("2015-11-01", 5, False), ("2015-11-01", 1, True)],
        [(0, "3931", False, 1), (1, "3958", False, 1), (1, "1721", False, 1), (2, "1721", False, 1)],
        classed(["1721", "3931", "3958"]),
    )
    assert (row["item_ids"], row["item_citations"]) == ([0], [1])
    relevant = [
        row[f"{basic}_relevant_inspections"]
        for basic in ("unsafe_driving", "hours_of_service", "vehicle_maintenance", "hazardous_materials")
    ]
    assert relevant == [3, 2, 2, 1]


def test_a_group_counts_once_at_a_stop_while_sms_still_counts_its_codes():
    codes = classed(["3931", "3932"], facts={"violation_group": "Lights"}, items="group")
    row = one_carrier([("2015-11-01", 1, False)], [(0, "3931", False, 2), (0, "3932", True, 5)], codes)
    assert list(items_of(codes)["item"]) == ["Lights"]
    assert (row["item_citations"], row["item_oos"]) == ([1], [1])
    assert row["vehicle_maintenance_points"] == (2 + 5) * 3


@pytest.mark.parametrize(("period", "youngest"), [(CURRENT, 0), (EARLIER, 365)])
def test_sparse_counts_match_a_plain_group_by(period, youngest):
    study = simulate(300, 4_000)
    found = study.block.violations.join(study.block.inspections, on="inspection").query(f"age >= {youngest}")
    found["item"] = study.world.codes["violation_code"].to_numpy()[found["code"]]
    once = found.groupby(["carrier", "item", "inspection"])["is_out_of_service"].any()
    expected = once.groupby(["carrier", "item"]).agg(["size", "sum"])

    window = study.window(period)
    cells = window.counts.cited.tocoo()
    index = [
        window.carriers["dot_number"].astype(int).to_numpy()[cells.row],
        window.counts.items["item"].to_numpy()[cells.col],
    ]
    ours = pd.DataFrame(
        {"size": cells.data, "sum": window.counts.out_of_service[cells.row, cells.col]}, index
    )
    pd.testing.assert_frame_equal(ours.sort_index(), expected, check_dtype=False, check_names=False)
    kinds = window.counts.kinds
    np.testing.assert_array_equal(window.counts.stops @ kinds.cited, window.counts.cited.sum(axis=1))


def test_codes_are_classed_by_the_study_then_the_files_then_the_list_then_the_rules():
    listed = NOTHING_LISTED.assign(violation_code=["3958", "3939"], basic="drugs_alcohol", severity_weight=9)
    codes = classed(
        ["39216", "3922W", "3939", "3958", "39617C", "999"],
        listed,
        {"basic": ["unsafe_driving", None, "vehicle_maintenance", None, None, None]},
        codes={"392.16": {"basic": "driver_fitness"}},
    )
    assert list(codes["basic"].fillna("")) == [
        "driver_fitness",
        "",
        "vehicle_maintenance",
        "drugs_alcohol",
        "vehicle_maintenance",
        "",
    ]
    assert list(codes["classed_by"].fillna("")) == ["study", "", "source", "list", "rule", ""]
    assert list(codes["item_id"].fillna(-1)) == [0, -1, 1, 2, 3, -1]


def test_only_moving_violations_of_state_law_are_unsafe_driving():
    codes = classed(
        ["3922SLLS2", "3922S", "3922R", "3922RG", "3922SLLSR", "3922SLLEWA1", "3922LCDLR", "3922"]
    )
    assert set(codes.dropna(subset="basic")["violation_code"]) == {"3922SLLS2", "3922S", "3922R"}
