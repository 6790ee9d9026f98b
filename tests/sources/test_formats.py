"""The built-in formats on small files in each agency's layout, and roadway layers in each container."""

import zipfile
from datetime import date

import pyarrow as pa
import pyogrio
import pytest
import shapely

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.settings import Source, format_names
from tests.sources.reading import records


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("name", format_names())
def test_no_format_loads_a_personal_column_unasked(name):
    for mapping in Source(format=name, files="*").mappings().values():
        headers = {header.upper() for column in mapping.columns.values() for header in column.headers}
        assert not headers & {
            "VIN",
            "LEGAL_NAME",
            "PHY_STREET",
            "TELEPHONE",
            "PHONE",
            "UNIT_LICENSE",
            "STREET",
        }


def test_a_study_may_ask_for_a_personal_column_and_change_a_code():
    changes = {"carriers": {"columns": {"operation": {"codes": {"C": "local"}}, "drivers": None}}}
    columns = (
        Source(format="fmcsa_sms", files="*", personal="legal_name", tables=changes)
        .mappings()["carriers"]
        .columns
    )
    assert "legal_name" in columns
    assert "drivers" not in columns
    assert columns["operation"].codes == {"A": "interstate", "B": "intrastate hazmat", "C": "local"}


def test_old_sms_violations_with_unquoted_commas_and_stray_bytes(tmp_path):
    header = (
        '"UNIQUE_ID","INSP_DATE","DOT_NUMBER","VIOL_CODE","BASIC_DESC","OOS_INDICATOR","OOS_WEIGHT","SEVERITY_WEIGHT",'
        '"TIME_WEIGHT","TOT_SEVERITY_WGHT","VIOL_VALUE","SECTION_DESC","GROUP_DESC","VIOL_UNIT"\r\n'
    )
    lines = (
        "1,28-DEC-13,00295017,39347E,Vehicle Maintenance,Y,2,4,1,6,6,Worn, cracked \xbf lining,Brakes, All Others,1\r\n"
        "2,01-JUN-14,17,3925A,Controlled Substances/&#8203;Alcohol,N,0,5,1,5,5,Alcohol,Alcohol,D\r\n"
    )
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("2015Dec_Violation.txt", (header + lines).encode("cp1252"))
    rows = records(tmp_path, {"format": "fmcsa_sms"})["violations"]
    assert pick(
        rows, "inspection_date", "dot_number", "basic", "is_out_of_service", "violation_group", "unit"
    ) == [
        (date(2013, 12, 28), "295017", "vehicle_maintenance", True, "Brakes, All Others", "1"),
        (date(2014, 6, 1), "17", "drugs_alcohol", False, "Alcohol", "D"),
    ]


def test_each_column_has_its_own_missing_codes(tmp_path):
    (tmp_path / "VEHICLE.CSV").write_text(
        "CASENUM,VEH_NO,BODY_TYP,NUMOCCS,M_HARM,P_CRASH1,VTRAFCON,VSPD_LIM\n"
        "201600000001,1,66,99,8,98,98,98\n201600000001,2,99,98,99,99,97,0\n"
    )
    rows = records(tmp_path, {"format": "crss"})["vehicles"]
    names = (
        "body_type",
        "occupant_count",
        "most_harmful_event",
        "pre_crash_movement",
        "traffic_control",
        "speed_limit_mph",
    )
    assert pick(rows, *names, "_unlisted") == [
        ("truck tractor", None, "pedestrian", "other", "other", None, None),
        (None, 98, None, None, None, None, None),
    ]


def test_fars_and_mcmis_on_spark(run_study, tmp_path):
    files = {
        "mcmis/rows.csv": "CHANGE_DATE,INSPECTION_ID,DOT_NUMBER,INSP_DATE,INSP_LEVEL_ID\n"
        "20241101 0900,82,0295017,20241014,1\n20241016 2140,82,0295017,20241014,2\n",
        "mcmis/rows (1).csv": "CHANGE_DATE,INSPECTION_ID,INSP_VIOLATION_ID,"
        "PART_NO,PART_NO_SECTION,OUT_OF_SERVICE_INDICATOR\n"
        "20241016 2140,82,1,393,9A-LTSI,Z\n20241016 2140,82,2,393,9A-LTSI,N\n",
    }
    for year, latitude in ((2020, "77.77770000"), (2021, "38.1")):
        files[f"fars/FARS{year}NationalCSV/accident.csv"] = (
            f"ST_CASE,YEAR,MONTH,DAY,FATALS,RUR_URB,LATITUDE\n10001,{year},2,30,1,1,{latitude}\n"
        )
        files[f"fars/FARS{year}NationalCSV/Person.CSV"] = (
            "ST_CASE,VEH_NO,PER_NO,PER_TYP,INJ_SEV\n10001,0,1,5,4\n"
        )
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    results = run_study(
        "sources:\n  - {format: fars, files: fars}\n  - {format: mcmis, files: MCMIS/*.CSV}", tmp_path
    )

    def read(table, *names):
        return sorted(pick(results.read(table).collect(), *names))

    assert read("crashes", "crash_id", "severity", "is_rural", "latitude", "crash_date") == [
        ("2020-10001", "K", True, None, None),
        ("2021-10001", "K", True, 38.1, None),
    ]
    assert read("persons", "crash_id", "severity") == [("2020-10001", "K"), ("2021-10001", "K")]
    assert read("inspections", "dot_number", "level") == [("295017", 1)]
    assert read("violations", "violation_code", "is_out_of_service") == [
        ("3939ALTSI", False),
        ("3939ALTSI", True),
    ]


@pytest.mark.parametrize("name", ["Speed.shp", "Speed.shp.zip", "Speed.geojson", "Speed.gpkg"])
def test_a_layer_in_any_map_format_arrives_in_degrees(tmp_path, name):
    line = shapely.LineString([(0, 0), (111_319.4908, 0)])
    layer = {"RT_UNIQUE": ["087-US-0460  -000"], "BEGIN_MP": ["0.5"], "END_MP": [2.0], "SPEEDLIM": [55]}
    table = pa.table({**layer, "geometry": [line.wkb]})
    pyogrio.write_arrow(
        table, tmp_path / name, geometry_name="geometry", geometry_type="LineString", crs="EPSG:3857"
    )
    [row] = records(tmp_path, {"format": "kentucky_his"})["speed"]
    assert pick([row], "route_id", "begin_milepoint", "end_milepoint", "speed_limit_mph") == [
        ("087-US-0460  -000", 0.5, 2.0, 55)
    ]
    assert shapely.from_wkb(row["geometry"]).equals_exact(shapely.LineString([(0, 0), (1, 0)]), 1e-6)


def test_projected_lines_with_no_stated_system_are_refused(tmp_path):
    (tmp_path / "roads.csv").write_text('route,geometry\nA,"LINESTRING (5448783 3928847, 5448758 3928791)"\n')
    source = {"tables": {"roads": {"into": "road_layers", "columns": {"route_id": "route"}}}}
    with pytest.raises(CrashlakeError, match="not degrees.*`crs`"):
        records(tmp_path, source)
