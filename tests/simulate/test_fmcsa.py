from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from crashlake.simulate import fmcsa
from crashlake.simulate.fmcsa_fleet import draw_block
from crashlake.simulate.fmcsa_world import Faults, World


@pytest.fixture(scope="module")
def files():
    rendered = fmcsa.render_block(World.draw(0), 0, 60_000)
    return {name.split("_")[-1][:-4]: pd.read_csv(BytesIO(lines)) for name, lines in rendered.items()}


def test_files_have_fmcsas_widths_and_the_size_asked_for(files):
    widths = {name: files[name].shape[1] for name in ("Inspection", "Violation", "Crash", "Census")}
    assert widths == {"Inspection": 39, "Violation": 13, "Crash": 22, "Census": 42}
    assert files["Inspection"]["Unique_ID"].nunique() == 60_000
    assert files["Inspection"]["HM_Viol"].dtype == files["Census"]["INDIAN_TRIBE"].dtype == bool


def test_marginals_are_near_the_national_ones(files):
    inspections, violations, census = files["Inspection"], files["Violation"], files["Census"]
    assert len(violations) / len(inspections) == pytest.approx(1.16, rel=0.15)
    # A few common codes set this share, so it moves by several points from one seed to the next.
    assert violations["OOS_Indicator"].mean() == pytest.approx(0.19, abs=0.07)
    assert (inspections["Insp_level_ID"] == 2).mean() == pytest.approx(0.354, abs=0.01)
    assert len(inspections) / inspections["DOT_Number"].nunique() == pytest.approx(10, rel=0.15)
    assert census["MCS150_MILEAGE"].isna().mean() == pytest.approx(0.34, abs=0.02)
    assert (census["RECENT_MILEAGE"] == 0).mean() == pytest.approx(0.59, abs=0.02)
    assert len(files["Crash"]) / len(inspections) == pytest.approx(0.043, rel=0.3)


def test_the_files_agree_with_one_another_and_have_the_real_dirt(files):
    inspections, violations = files["Inspection"].set_index("Unique_ID"), files["Violation"]
    orders = violations.groupby("Unique_ID")["OOS_Indicator"].sum()
    assert orders.reindex(inspections.index, fill_value=0).equals(inspections["OOS_Total"])
    assert set(orders.index) == set(inspections.index[inspections["BASIC_Viol"]])
    assert violations.duplicated(["Unique_ID", "Viol_Code"]).any()
    assert not violations.duplicated(["Unique_ID", "Viol_Code", "Viol_Unit"]).any()
    assert "Controlled Substances/&#8203;Alcohol" in set(violations["BASIC_Desc"])
    assert not inspections["DOT_Number"].isin(files["Census"]["DOT_NUMBER"]).all()


def test_codes_are_cited_with_their_logistic_probabilities():
    world = World.draw(1, Faults(False, False, False), code_share=0.02)
    block = draw_block(world, 0, 2_000, 60_000)
    relevant = block.inspections.query("level in (1, 2, 5)")
    theta = block.carriers["vehicle_maintenance"].to_numpy()[relevant["carrier"]]
    codes = world.codes.query("basic == 'vehicle_maintenance'")
    expected = expit(codes["intercept"].to_numpy() + np.outer(theta, codes["discrimination"])).sum(axis=0)
    cited = block.violations.query("not is_repeat")["code"].value_counts()[codes.index]
    assert (np.abs(cited - expected) < 4 * np.sqrt(expected)).all()


def test_spark_writes_the_blocks_in_order(spark, tmp_path):
    size = fmcsa.BLOCK_INSPECTIONS + 2
    fmcsa.write(spark, tmp_path, size, seed=3)
    second = fmcsa.render_block(World.draw(3), 1, size)
    for name, lines in second.items():
        assert (tmp_path / name).read_bytes().endswith(lines.partition(b"\n")[2])
    assert (tmp_path / "SMS_Input_Inspection.csv").read_bytes().count(b"\n") == size + 1
    assert sorted(path.name for path in tmp_path.iterdir())[-1] == "truth"
    assert len(list(tmp_path.iterdir())) == 5
