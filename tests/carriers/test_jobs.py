import shutil
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from crashlake.carriers.matrix import count_by_carrier, events, survey
from crashlake.jobs.carrier_lookup import explain_carrier
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow
from crashlake.simulate import fmcsa

STUDY = """
sources: [{format: fmcsa_sms, files: "*.csv"}]
carrier_matrix: {items: code}
carrier_irt: {}
"""


def read(results, table):
    return to_arrow(results.read(table)).to_pandas()


def lookup(results, dot_number, without=(), name=None):
    console = Console(file=StringIO(), width=200)
    console.print(*explain_carrier(results, dot_number, without, name=name))
    return console.file.getvalue()


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmcsa")
    fmcsa.write(spark, folder, 30_000, seed=0)
    # A conviction on a different charge: the row keeps its flag, and loses the order's weight.
    rows = pd.read_csv(path := folder / "SMS_Input_Violation.csv", dtype=str)
    set_aside = rows.index[rows["OOS_Weight"] == "2"][::5]
    rows.loc[set_aside, ["OOS_Weight", "Severity_Weight", "Total_Severity_Wght"]] = "0", "1", "1"
    rows.to_csv(path, index=False)
    return folder


@pytest.fixture(scope="module")
def results(run_study, folder):
    return run_study(STUDY, data=folder)


def test_counts_and_sms_measures_follow_from_the_files_own_columns(results, folder):
    inspections, violations = (
        pd.read_csv(folder / f"SMS_Input_{name}.csv") for name in ("Inspection", "Violation")
    )
    by_code = violations.groupby(["Unique_ID", "Viol_Code", "BASIC_Desc"], as_index=False)
    once = by_code[["Total_Severity_Wght", "OOS_Indicator"]].max()
    counts = read(results, "carrier_violations")
    assert (counts["citations"].sum(), counts["oos_citations"].sum()) == (
        len(once),
        once["OOS_Indicator"].sum(),
    )
    assert (
        read(results, "carrier_exposure")["level_3_inspections"].sum()
        == (inspections["Insp_level_ID"] == 3).sum()
    )

    relevant = inspections[inspections["Vh_Maint_Insp"]].set_index("Unique_ID")
    points = (
        once.query("BASIC_Desc == 'Vehicle Maintenance'").groupby("Unique_ID")["Total_Severity_Wght"].sum()
    )
    sums = relevant.assign(points=points.clip(upper=30) * relevant["Time_Weight"]).groupby("DOT_Number")
    expected = 100 * sums["points"].sum() // sums["Time_Weight"].sum() / 100
    measures = read(results, "sms_measures")
    assert measures["basic"].nunique() == 7
    ours = (
        measures.query("basic == 'vehicle_maintenance'").astype({"dot_number": int}).set_index("dot_number")
    )
    np.testing.assert_allclose(ours["measure"].sort_index(), expected)


def test_every_inspected_carrier_is_scored_and_ranked_on_every_dimension(results, folder):
    scores = read(results, "carrier_scores").astype({"dot_number": int})
    inspected = pd.read_csv(folder / "SMS_Input_Inspection.csv")["DOT_Number"].nunique()
    by_dimension = scores.groupby("dimension")["prob_worst"]
    assert list(by_dimension.count()) == [inspected] * 8
    np.testing.assert_allclose(by_dimension.sum(), 0.1 * inspected)
    overall = scores.query("dimension == 'overall'").merge(pd.read_csv(folder / "truth/carriers.csv"))
    assert overall["overall"].between(overall["theta_low"], overall["theta_high"]).mean() > 0.85
    assert overall["theta_mean"].corr(overall["overall"]) > 0.45
    assert len(read(results, "carrier_crash_risk")) == len(read(results, "carrier_strata")) == inspected
    flagged = read(results, "carrier_backtest").pivot(index="fleet_size", columns="method", values="carriers")
    assert flagged["irt"].equals(flagged["sms"])


def test_counts_do_not_depend_on_the_number_of_tasks(results):
    codes, window = (
        read(results, "carrier_items"),
        results.read("carrier_windows").where("period = 'current'").first(),
    )
    stacked = events(results.read("inspections"), results.read("violations"), codes, window.states)
    whole = read(results, "carrier_counts").query("period == 'current'")
    split = count_by_carrier(stacked, codes, {"current": window.last_date}, inspections=2_000_000)
    frames = (whole, to_arrow(split.select(*whole.columns)).to_pandas())
    pd.testing.assert_frame_equal(*(frame.sort_values("dot_number", ignore_index=True) for frame in frames))


def test_the_lookup_predicts_what_a_refresh_without_the_disputed_violation_gives(results, run_study, folder):
    counts = read(results, "carrier_violations").query("basic == 'unsafe_driving'")
    exposure = read(results, "carrier_exposure")
    dot, code = (
        counts.merge(exposure.query("inspections == 3"))
        .sort_values("dot_number")
        .iloc[0][["dot_number", "item"]]
    )
    text = lookup(results, f"00{dot}", [code.lower()])
    assert f"{code} (Simulated unsafe driving" in text
    assert "found nothing" in text
    day = results.read("violations").where(f"dot_number = '{dot}' AND violation_code = '{code}'").first()
    assert f"Without {code}@{day.inspection_date}" in lookup(results, dot, [f"{code}@{day.inspection_date}"])
    promised = text.partition("Without")[2].partition("Unsafe driving")[2].split()[1]
    with pytest.raises(CrashlakeError, match="unknown violation of this carrier"):
        lookup(results, dot, ["000"])
    assert "No data" in lookup(results, exposure.query("not has_data")["dot_number"].iloc[0])
    with pytest.raises(CrashlakeError, match="No carrier"):
        lookup(results, "1' OR '1'='1")

    changed = folder / "changed"
    changed.mkdir()
    for path in folder.glob("*.csv"):
        lines = path.read_text().splitlines(keepends=True)
        (changed / path.name).write_text("".join(line for line in lines if f",{dot},{code}," not in line))
    # A carrier, a state and a code that the stored model has not seen.
    first = pd.read_csv(changed / "SMS_Input_Inspection.csv", dtype=str, nrows=1)
    cited = pd.read_csv(changed / "SMS_Input_Violation.csv", dtype=str).query(
        "BASIC_Desc == 'Unsafe Driving'"
    )
    for name, row in {
        "Inspection": first.assign(Report_State="GU"),
        "Violation": cited[:1].assign(Viol_Code="392NEW"),
    }.items():
        new = row.assign(Unique_ID="9", DOT_Number="99")
        new.to_csv(changed / f"SMS_Input_{name}.csv", mode="a", header=False, index=False)
    refreshed = run_study(
        STUDY, data=changed, warehouse=results.warehouse.location, changes=["refit_days=30"]
    )
    assert refreshed.model("carrier_irt", "irt") == results.model("carrier_irt", "irt")
    scores = read(refreshed, "carrier_scores").set_index(["dot_number", "dimension"])
    newcomer, score = scores.loc["99", "unsafe_driving"], scores.loc[dot, "unsafe_driving"]
    assert newcomer["theta_mean"] > 0.2
    assert np.isnan(newcomer["previous_theta_mean"])
    assert "99" in set(read(refreshed, "carrier_crash_risk")["dot_number"])
    assert "392NEW" in lookup(refreshed, "99")
    assert score["theta_mean"] == pytest.approx(float(promised), abs=0.011)
    assert score["previous_theta_mean"] > score["theta_mean"] + 0.2
    assert "At the last refresh" in lookup(refreshed, dot)


def test_the_lookup_takes_a_named_job_that_reads_the_unnamed_counts(results, run_study, folder, tmp_path):
    warehouse = shutil.copytree(results.warehouse.location, tmp_path / "warehouse")
    study = STUDY.replace("irt: {}", "irt: {name: few, worst_share: 0.02, model: {form: one_factor}}")
    both = run_study(study, data=folder, jobs=["carrier_irt"], warehouse=warehouse)
    dot = both.read("few_carrier_scores").first().dot_number
    assert "the worst 2% is" in lookup(both, dot, name="few")
    assert "the worst 10% is" in lookup(both, dot)


def test_one_mistyped_date_does_not_move_the_window(spark):
    day = "if(id = 0, date'2052-03-01', date_sub(date'2025-06-30', int(id))) AS inspection_date"
    coverage = survey(spark.range(600).selectExpr("'1' AS dot_number", "'KY' AS state", day), None)
    assert (str(coverage.spans["current"][1]), coverage.later) == ("2025-06-29", 1)


def test_a_fit_that_does_not_converge_publishes_nothing(results, run_study, folder):
    changes = ["carrier_irt.model.max_iterations=1"]
    before = results.warehouse.read("carrier_scores").inputFiles()
    with pytest.raises(CrashlakeError, match="did not converge"):
        run_study(
            STUDY, data=folder, jobs=["carrier_irt"], warehouse=results.warehouse.location, changes=changes
        )
    assert results.warehouse.read("carrier_scores").inputFiles() == before


@pytest.mark.slow
def test_the_backtest_does_not_see_the_violations_of_the_year_that_tests_it(
    results, run_study, folder, tmp_path
):
    for path in folder.glob("*.csv"):
        shutil.copy(path, tmp_path)
    rows = pd.read_csv(path := tmp_path / "SMS_Input_Violation.csv", dtype=str)
    rows[(rows["Time_Weight"] != "3") | (rows.index % 3 == 0)].to_csv(path, index=False)
    changed = run_study(STUDY, data=tmp_path)
    assert changed.model("carrier_irt", "irt") != results.model("carrier_irt", "irt")
    for table in ("carrier_backtest", "crash_rate_curve"):
        pd.testing.assert_frame_equal(read(changed, table), read(results, table))


NAMED = """
refit_days: 30
sources: [{name: ky, format: mcmis, files: "*.csv"}]
carrier_matrix: {name: ky}
carrier_irt: {name: ky}
"""


@pytest.mark.slow
def test_mcmis_files_need_no_census_and_no_basics(run_study, tmp_path):
    (tmp_path / "inspection.csv").write_text(
        "INSPECTION_ID,DOT_NUMBER,INSP_DATE,INSP_LEVEL_ID,REPORT_STATE,POST_ACC_IND\n"
        "1,7,20250101,1,KY,N\n2,7,20250301,3,OH,Y\n3,8,20250401,2,KY,N\n4,8,20220101,2,KY,N\n"
    )
    (tmp_path / "violation.csv").write_text(
        "INSPECTION_ID,INSP_VIOLATION_ID,PART_NO,PART_NO_SECTION,OUT_OF_SERVICE_INDICATOR\n"
        "1,1,393,9A-LTSI,N\n1,2,393,9A-LTSI,Y\n2,3,392,2-SLLS2,N\n2,4,395,8A,Z\n3,5,392,2W,N\n4,6,393,9A-LTSI,N\n"
    )
    results = run_study(NAMED, data=tmp_path)
    counts = read(results, "ky_carrier_violations").sort_values("item")
    assert counts.to_numpy().tolist() == [
        ["7", "3939ALTSI", "vehicle_maintenance", 1, 1],
        ["7", "3958A", "hours_of_service", 1, 1],
    ]
    overall = read(results, "ky_carrier_scores").query("dimension == 'overall'").set_index("dot_number")
    assert overall["theta_mean"]["7"] > overall["theta_mean"]["8"]
    assert "3958A at 1 inspection, 1 out of service" in lookup(results, "7")

    with (tmp_path / "violation.csv").open("a") as file:
        file.write("3,7,391,41A,N\n")
    refreshed = run_study(NAMED, data=tmp_path, warehouse=results.warehouse.location)
    assert "fitted again" in refreshed.log.published["ky_carrier_irt"].messages[0]
    assert "39141A at 1 inspection" in lookup(refreshed, "8", name="ky")


@pytest.mark.slow
def test_the_real_sms_output_is_scored_whole(run_study, real_data):
    results = run_study("conf/carriers-sms.yml", data=real_data)
    scores = read(results, "carrier_scores")
    assert list(scores.groupby("dimension")["prob_worst"].count()) == [184_998] * 6
    assert results.read("carrier_exposure").where("NOT has_data").count() >= 732_922
    assert results.read("carrier_crash_risk").isEmpty()
    ratios = (
        read(results, "crash_associations").query("inspections == 'all'").set_index("dimension")["rate_ratio"]
    )
    assert ratios["unsafe_driving"] > 1.2
    assert "vehicle_maintenance (Any violation" in lookup(results, "1000023", ["vehicle_maintenance"])
