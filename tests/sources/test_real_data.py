"""Every agency folder loads with the counts that its publisher, or an independent reading of it, gives."""

import pytest

pytestmark = pytest.mark.slow

STUDY = """
sources:
  - {name: wa, format: hsis, files: washington}
  - {name: zones, format: ksp, files: kentucky_workzones}
  - {name: county, format: ksp, files: kentucky_montgomery/crashes.csv}
  - {name: county, format: kentucky_his, files: kentucky_montgomery/roads.geojson}
  - {name: ges, format: ges, files: ges_2013}
  - {name: crss, format: crss, files: crss_2020}
  - {name: walking, format: crss, files: crss_pedestrians}
  - {name: ciss, format: ciss, files: ciss}
  - {name: sms, format: fmcsa_sms, files: fmcsa_sms_2016}
  - {format: fmcsa_sms, files: [fmcsa_census_sample, fmcsa_crashes_2015, fmcsa_violation_codes]}
  - files: kentucky_reference
    tables:
      counties: {key: county, columns: {county: , number: {from: kytc_county_number, type: int}}}
      attributes: {key: [], columns: {name: KEY, description: }}
      snaps: {key: crash_id, columns: {crash_id: IncidentID, route_id: Route_Unique_Identifier, milepoint: }}
"""


@pytest.fixture(scope="module")
def results(run_study, real_data):
    return run_study(STUDY, real_data)


def test_row_counts(results):
    expected = {
        "wa_crashes": 183_401,
        "wa_road_layers": 154_641 + 62_882 + 134_700 + 760,
        "zones_crashes": 3_665,
        "zones_persons": 13_674,
        "county_crashes": 3_080,
        "county_road_layers": 2_033,
        "ges_crashes": 34_764,
        "crss_crashes": 54_745,
        "crss_vehicles": 18_000,
        "ciss_crashes": 14_530,
        "ciss_persons": 29_143,
        "sms_carriers": 917_920,
        "carriers": 1_000,
        "carrier_crashes": 225_863,
        "violation_codes": 2_365 + 673,
        "counties": 120,
        "snaps": 58,
    }
    counts = results.log.published["ingest"].row_counts
    assert {table: counts[table] for table in expected} == expected


@pytest.mark.parametrize(
    ("table", "sql", "expected"),
    [
        ("crss_crashes", "round(sum(sample_weight))", 5_250_837),
        ("zones_persons", "count_if(severity = 'K')", 34),
        ("zones_persons", "count_if(severity IN ('A', 'B', 'C'))", 889),
        ("county_crashes", "count_if(severity = 'K')", 27),
        ("wa_crashes", "count_if(severity = 'K')", 608 + 39 + 280),
        ("wa_road_layers", "count_if(layer = 'roads' AND year(valid_from) = 2009)", 39_455),
        ("walking_persons", "count_if(person_type = 'pedestrian')", 16_299),
        ("ciss_persons", "count_if(severity != 'O')", 16_140),
        ("sms_carriers", "count_if(inspections > 0)", 184_998),
    ],
)
def test_totals(results, table, sql, expected):
    assert results.read(table).selectExpr(sql).first()[0] == expected


def test_kentucky_route_ids_carry_the_cabinets_county_numbers(results):
    built = (
        results.read("zones_crashes").where("route_id IS NOT NULL").join(results.read("counties"), "county")
    )
    assert built.selectExpr("count(*) > 3000", "count_if(int(left(route_id, 3)) != number)").first() == (
        True,
        0,
    )
