"""`init` on layouts in the style of several states, none of which has a built-in format."""

import pytest

from crashlake.lake.yaml_file import parse_yaml
from crashlake.sources.draft import draft_study
from crashlake.sources.spellings import grade


def draft(folder, **files):
    for name, lines in files.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    text = draft_study(sorted(folder.iterdir()), folder)
    study = parse_yaml(text, "draft")
    columns = {name: table["columns"] for each in study["sources"] for name, table in each["tables"].items()}
    return text, study, columns


def test_standard_columns_are_found_by_their_words_and_values(tmp_path):
    _, study, columns = draft(
        tmp_path,
        crashes=[
            "OBJECTID,DOCUMENT_NBR,UPDATE_DT,OCCUR_DT,SEVERITY_BY_TYPE_CD,NLFID,DIST_FROM_MP,COUNTY_LOG_NBR,UNITS",
            "1,20196001,1/20/2024,3/14/2019,Injury Possible,SDELSR00037**C,200,1.5,2",
            "2,20196002,1/20/2024,4/2/2019,Unknown,SFRAUS00023**C,50,0.2,4",
        ],
        roads=[
            "NLF_ID,ROUTE_NBR,CTL_BEGIN_NBR,CTL_END_NBR,LANES_NBR,ADT_YEAR_NBR,ADT_TRUCK_NBR,ADT_TOTAL_NBR,EDIT_DATE",
            "SDELSR00037**C,00037,0,2,2,2023,300,6000,1/20/2024",
            "SFRAUS00023**C,00023,0,3,4,2023,900,22000,1/20/2024",
        ],
    )
    assert (
        columns["crashes"].items()
        >= {
            "crash_id": "DOCUMENT_NBR",
            "crash_date": "OCCUR_DT",
            "route_id": "NLFID",
            "milepoint": "COUNTY_LOG_NBR",
            "severity": {
                "from": "SEVERITY_BY_TYPE_CD",
                "codes": {"Injury Possible": "C"},
                "missing": ["Unknown"],
            },
        }.items()
    )
    assert (
        columns["roads"].items()
        >= {
            "route_id": "NLF_ID",
            "begin_milepoint": "CTL_BEGIN_NBR",
            "end_milepoint": "CTL_END_NBR",
            "aadt": "ADT_TOTAL_NBR",
            "lanes": "LANES_NBR",
        }.items()
    )
    assert "year" not in columns["roads"]
    assert {"locate", "screen_network"} <= set(study)


@pytest.mark.parametrize(
    ("second_county", "crash_route", "road_route"),
    [
        (
            "0,4",
            *({"sql": f"nullif(concat_ws('-', {parts}), '')"} for parts in ("county, route", "cnty, rte")),
        ),
        ("5,9", "Route", "RTE"),
    ],
)
def test_the_county_is_part_of_the_route_only_where_milepoints_start_again(
    tmp_path, second_county, crash_route, road_route
):
    _, _, columns = draft(
        tmp_path,
        crashes=[
            "Case No,Date,County,Route,MP",
            "1,3/14/2019,Ada,7,1",
            "2,3/15/2019,Gem,7,2",
            "3,3/16/2019,Gem,9,2",
        ],
        roads=["CNTY,RTE,BMP,EMP", "ADA,007,0,5", f"GEM,007,{second_county}", "GEM,009,10,13"],
    )
    assert (columns["crashes"]["route_id"], columns["roads"]["route_id"]) == (crash_route, road_route)


def test_a_shared_route_type_or_county_is_not_taken_for_the_route(tmp_path):
    _, _, columns = draft(
        tmp_path,
        crashes=["Case No,County,Route Type,Route,MP", "1,Ada,SR,SR 7,1", "2,Ada,SR,SR 9,2"],
        roads=["County,Route Type,Route,BMP,EMP", "Ada,SR,7,0,5", "Ada,SR,9,0,4"],
    )
    assert columns["crashes"]["route_id"] == columns["roads"]["route_id"] == "Route"


def test_severity_is_known_by_its_words_under_any_header_and_never_left_as_a_feature(tmp_path):
    lines = ["1,Fatal,Fatal Crash,Angle", "2,Prop Damage (over),No Injury,Fixed Object"]
    _, _, columns = draft(tmp_path, crashes=["Case No,Type of Crash,Class,Manner", *lines])
    assert columns["crashes"] == {
        "crash_id": "Case No",
        "severity": {"from": "Type of Crash", "codes": {"Fatal": "K", "Prop Damage (over)": "O"}},
        "class": {"from": "Class", "outcome": True},
        "manner": "Manner",
    }


def test_a_year_that_gained_a_column_is_still_crashes(tmp_path):
    text, study, columns = draft(
        tmp_path,
        c2020=["Case No,Date,Weather", "1,3/14/2020,Rain"],
        c2021=["Case No,Date", "2,3/14/2021"],
        c2022=["Report No,Crash Date", "3,3/14/2022"],
    )
    assert study["sources"][0]["files"] == ["c2020.csv", "c2021.csv"]
    assert list(columns) == ["crashes", "c2022"]
    assert "# c2022.csv: holds crashes in a second layout" in text


@pytest.mark.parametrize("mark", ".,")
def test_a_semicolon_file_may_have_either_decimal_mark(tmp_path, mark):
    lines = ["Route;Begin_Meas;End_Meas;AADT;Shoulder", "SR 7;0;1.5;900;2.5", "SR 7;1.5;2.25;800;4"]
    _, study, columns = draft(tmp_path, roads=[line.replace(".", mark) for line in lines])
    assert study["sources"][0]["tables"]["roads"]["into"] == "road_layers"
    assert columns["roads"]["shoulder"]["type"] == "number"


def test_the_draft_says_what_it_could_not_find(tmp_path):
    text, _, _ = draft(
        tmp_path, crashes=["Case No,Date,Spot", "1,3/14/2019,x"], notes=["Colour,Size", "red,4"]
    )
    assert "# crashes.csv: found no route_id, milepoint, severity." in text
    assert "# notes.csv: no job will use this" in text


@pytest.mark.parametrize(
    ("words", "letter"),
    [
        ("Fatal Crash", "K"),
        ("Incapacitating", "A"),
        ("Non Incapacitating Evident Injury", "B"),
        ("(C) Claimed", "C"),
        ("N - NOT INJURED", "O"),
        ("Non-Fatal Injury", None),
        ("Non-Serious Injury", None),
        ("Not Incapacitating", None),
        ("No Visible Injury", None),
        ("Injury and property damage", None),
        ("Injury", None),
        ("1", None),
    ],
)
def test_grades_of_severity(words, letter):
    assert grade(words) == letter
