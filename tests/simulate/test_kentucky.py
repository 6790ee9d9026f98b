import io
import json

import numpy as np
import pandas as pd
import pytest

from crashlake.simulate import kentucky, kentucky_roads, kentucky_tables

SIZE = 4000


@pytest.fixture(scope="module")
def pieces():
    return kentucky_roads.network(SIZE, 0)


@pytest.fixture(scope="module")
def files(pieces):
    return kentucky.render_block(pieces, 0, SIZE, 0)


def table(files, name):
    return pd.concat(
        pd.read_csv(io.BytesIO(text), dtype=str) for path, text in files.items() if f"/{name}." in path
    )


def test_the_seed_alone_decides_the_files(pieces, files):
    assert kentucky.render_block(pieces, 0, SIZE, 0) == files
    assert kentucky.render_block(pieces, 0, SIZE, 1) != files


@pytest.mark.parametrize("name", kentucky_tables.HEADERS)
def test_headers_are_those_of_the_real_download(real_data, files, name):
    with (real_data / "kentucky_workzones" / "2023" / f"{name}.txt").open("rb") as real:
        assert files[f"2023/{name}.txt"].startswith(real.readline())


def test_the_tables_agree_with_one_another(files):
    incidents, persons = table(files, "Incident"), table(files, "Person")
    assert incidents["IncidentID"].nunique() == len(incidents) == len(table(files, "Narrative")) == SIZE
    assert not persons.duplicated(["IncidentID", "PersonNo"]).any()
    assert len(table(files, "Vehicle")) == incidents["UnitsInvolved"].astype(int).sum()
    assert (persons["InjurySeverityCde"] == "01").sum() == pytest.approx(
        incidents["NumberKilled"].astype(int).sum(), abs=2
    )


def test_shares_are_near_those_of_the_real_work_zones(files):
    persons = table(files, "Person")
    assert persons["PersonTypeCde"].isin(["07", "08", "09"]).mean() == pytest.approx(0.27, abs=0.03)
    shares = persons["InjurySeverityCde"].value_counts(normalize=True)
    assert shares[["01", "02", "03", "04"]].tolist() == pytest.approx([0.0034, 0.0074, 0.037, 0.044], rel=0.5)


def test_narratives_name_belts_and_outcomes(files):
    crashes = table(files, "Incident").merge(table(files, "Narrative"))
    says_death = crashes["Narrative"].str.contains("coroner|died|fatal")
    assert says_death[crashes["NumberKilled"] != "0"].mean() > 0.7
    assert not says_death[crashes["NumberKilled"] == "0"].any()
    assert crashes["Narrative"].str.contains("unrestrained").any()
    assert crashes["Narrative"].str.contains("\r\n").any()


def test_risky_sites_have_more_crashes_than_their_traffic_explains():
    pieces = kentucky_roads.network(30_000, 0)
    exposure = (pieces["END_MP"] - pieces["BEGIN_MP"]) * pieces["LASTCNT"] ** kentucky_roads.AADT_EXPONENT
    rates = (pieces["crash_share"] / exposure).groupby(pieces["is_risky"]).mean()
    assert rates[True] > 4 * rates[False]


def test_layers_have_the_real_faults(tmp_path):
    kentucky_roads.write_layers(kentucky_roads.network(30_000, 0), tmp_path, 0)
    traffic = pd.read_csv(tmp_path / "Traffic.csv")
    far_side = traffic["RT_UNIQUE"].str.endswith("-010")
    assert (traffic.loc[far_side, "BEGIN_MP"] > traffic.loc[far_side, "END_MP"]).all()
    assert traffic["LASTCNT"].isna().equals(far_side)
    assert traffic.duplicated().any()
    cardinal = traffic[~far_side].drop_duplicates().sort_values(["RT_UNIQUE", "BEGIN_MP"])
    steps = cardinal["BEGIN_MP"] - cardinal.groupby("RT_UNIQUE")["END_MP"].shift()
    assert set(np.round(steps.dropna(), 7)) == {0, 0.04, -0.03, -1e-7}
    assert "3089" in json.loads((tmp_path / "AllRds.geojson").read_text())["crs"]["properties"]["name"]
