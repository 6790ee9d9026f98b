import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from crashlake.simulate import crss

SIZE = 20_000


@pytest.fixture(scope="module")
def files():
    return crss.render_block(0, SIZE, seed=1)


def read(files, table):
    chosen = [content for path, content in files.items() if f"/{table}." in path.lower()]
    return pd.concat(pd.read_csv(io.BytesIO(content), encoding="cp1252") for content in chosen)


@pytest.fixture(scope="module")
def first_vehicles(files):
    vehicles = read(files, "vehicle").query("VEH_NO == 1")
    crashes = read(files, "accident").merge(read(files, "cases"), left_on="CASENUM", right_on="crash_id")
    return crashes.merge(vehicles, on="CASENUM", suffixes=("", "_of_vehicle"))


@pytest.fixture(scope="module")
def trucks(first_vehicles):
    return first_vehicles.query("60 <= BODY_TYP <= 79")


def test_each_year_has_its_own_names_columns_and_encoding(files):
    assert {"2016/ACCIDENT.CSV", "2018/PERSON.csv", "2019/accident.CSV", "2019/vehicle.csv"} < set(files)
    old, new = files["2019/vehicle.csv"], files["2020/CRSS2020CSV/vehicle.csv"]
    assert b"GVWR_FROM" not in old and b"GVWR_FROM" in new
    assert b"REGIONNAME" in old and b"REGIONNAME" not in files["2018/VEHICLE.csv"]
    first, second = (files[f"{year}/PERSON.CSV"].splitlines()[0].split(b",") for year in (2016, 2017))
    assert first != second and sorted(first) == sorted(second)
    with pytest.raises(UnicodeDecodeError):
        new.decode()


def test_the_three_files_agree(files):
    crashes = read(files, "accident").set_index("CASENUM").sort_index()
    vehicles, persons = read(files, "vehicle"), read(files, "person")
    assert len(crashes) == SIZE and crashes.index.is_unique
    assert not persons.duplicated(["CASENUM", "VEH_NO", "PER_NO"]).any()
    assert vehicles.groupby("CASENUM").size().equals(crashes.VE_FORMS)
    assert persons.groupby("CASENUM").INJSEV_IM.max().equals(crashes.MAXSEV_IM)
    assert persons.query("PER_TYP == 5")[["VEH_NO", "STR_VEH"]].eq([0, 1]).all(axis=None)


@pytest.mark.parametrize(
    ("known", "condition", "percent"),
    [
        ("MAX_SEV != 9", "MAX_SEV >= 3", 12.46),
        ("YEAR < 2020", "GVWR == 3", 63.18),
        ("YEAR >= 2020", "GVWR_FROM >= 17", 63.18),
        ("YEAR > 0", "TOW_VEH > 0", 52.05),
        ("YEAR > 0", "INT_HWY == 1", 24.04),
        ("YEAR > 0", "CARGO_BT == 1", 31.90),
        ("YEAR > 0", "MAN_COLL == 6", 17.79),
        ("YEAR > 0", "M_HARM == 12", 78.97),
        ("YEAR > 0", "6 <= HOUR <= 10", 29.18),
        ("VTRAFWAY != 8", "VTRAFWAY == 3", 31.74),
        ("VPROFILE != 8", "VPROFILE == 1", 79.43),
        ("VSURCOND != 98", "VSURCOND == 2", 13.40),
        ("LGT_COND != 8", "LGT_COND == 2", 10.56),
    ],
)
def test_trucks_have_the_published_shares(trucks, known, condition, percent):
    rows, share = trucks.query(known), percent / 100
    error = np.sqrt(share * (1 - share) / len(rows))
    assert rows.eval(condition).mean() == pytest.approx(share, abs=3.5 * error)


def test_trucks_have_the_published_speed_limits(trucks):
    limits = trucks.query("VSPD_LIM != 98").VSPD_LIM
    assert (limits.mean(), limits.std()) == pytest.approx((47.32, 16.68), abs=0.8)


def test_darkness_is_deadly_in_one_scenario_only(trucks):
    rates = (trucks.MAXSEV_IM >= 3).groupby([trucks.scenario, trucks.LGTCON_IM == 2]).mean().unstack()
    ratios = rates[True] / rates[False]
    assert ratios["divided_highway"] > 2.5
    assert ratios.drop("divided_highway").between(0.6, 1.5).all()


def test_pedestrians_have_the_planted_effects(files, first_vehicles):
    people = read(files, "person").query("PER_TYP == 5")[
        ["CASENUM", "INJSEV_IM", "DRINKING", "DRUGS", "AGE_IM"]
    ]
    rows = people.merge(first_vehicles).query("scenario == 'pedestrian' and VSPD_LIM != 98")
    rows = rows.query("DRINKING != 8 and DRUGS != 8 and VPROFILE != 8")
    terms = {
        "speed": np.tanh((rows.VSPD_LIM - 40) / 8),
        "dark": rows.LGTCON_IM.isin([2, 3]),
        "drinking": rows.DRINKING == 1,
        "drugs": rows.DRUGS == 1,
        "grade": rows.VPROFILE > 1,
        "age": rows.AGE_IM,
        "rain": rows.WEATHR_IM == 2,
    }
    fit = sm.Logit(rows.INJSEV_IM >= 3, sm.add_constant(pd.DataFrame(terms).astype(float))).fit(disp=0)
    assert (np.abs(fit.params[1:] - [1.5, 1.0, 1.7, 2.2, 1.3, 0.02, 0]) < 3 * fit.bse[1:]).all()


def test_weights_undo_the_oversampling(first_vehicles, trucks):
    assert trucks.WEIGHT.sum() / first_vehicles.WEIGHT.sum() == pytest.approx(0.07, abs=0.01)


def test_even_one_crash_can_be_written():
    assert len(read(crss.render_block(0, 1, seed=0), "accident")) == 1


def test_spark_joins_the_blocks_in_order_under_one_header(spark, tmp_path):
    size = crss.BLOCK_CRASHES + 50
    crss.write(spark, tmp_path, size, seed=1)
    first, second = (crss.render_block(block, size, 1)["2016/ACCIDENT.CSV"] for block in (0, 1))
    assert (tmp_path / "2016/ACCIDENT.CSV").read_bytes() == first + second.partition(b"\n")[2]
    assert "pedestrian" in set(pd.read_csv(tmp_path / "truth/factors.csv").scenario)
