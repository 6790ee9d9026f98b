"""A file as people really save it reads like the clean one, or gets a message that names the cause."""

import csv
import gzip
import io
import json
import tempfile
import zipfile
from datetime import date, datetime, time
from pathlib import Path
from unittest import mock

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlake.lake.errors import CrashlakeError
from crashlake.sources import delimited
from crashlake.sources.conventions import decimal_mark
from crashlake.sources.settings import Source
from crashlake.sources.values import parse_date
from tests.sources.reading import records, values

HEADER = ["Case No", "Route", "Milepost", "Date", "Time", "Injury", "Wet", "Story"]
ROWS = [
    [
        "2021000001",
        "002",
        "12.085",
        "2021-01-02",
        "0045",
        "01",
        "True",
        'Hit a 12" post,\nthen the café\u2019s wall',
    ],
    ["2021000002", "097AR", "1234.5", "2021-12-30", "1630", "05", "False", "Rear-ended; minor"],
    ["2021000003", "090", "", "1974-06-01", "0000", "09", "", ""],
]
EXPECTED = [
    dict(
        zip(
            [
                "crash_id",
                "route_id",
                "milepoint",
                "crash_date",
                "hour",
                "severity",
                "is_wet",
                "narrative",
                "_reason",
            ],
            row,
            strict=True,
        )
    )
    for row in [
        ["2021000001", "002", 12.085, date(2021, 1, 2), 0, "K", True, ROWS[0][7], None],
        ["2021000002", "097AR", 1234.5, date(2021, 12, 30), 16, "O", False, ROWS[1][7], None],
        ["2021000003", "090", None, date(1974, 6, 1), 0, None, None, None, None],
    ]
]


def text(rows=ROWS, header=HEADER, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return stream.getvalue()


def with_column(name, cells, rows=ROWS):
    position = HEADER.index(name)
    return [[*row[:position], cell, *row[position + 1 :]] for row, cell in zip(rows, cells, strict=True)]


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this extract"])
    sheet = book.create_sheet("Crashes")
    for row in [
        ["Crashes, 2021"],
        [],
        HEADER,
        [2021000001, 2, 12.085, datetime(2021, 1, 2), time(0, 45), 1, True, ROWS[0][7]],
        [2021000002, "097AR", 1234.5, datetime(2021, 12, 30), 1630, 5, False, ROWS[1][7]],
        [2021000003, 90, None, date(1974, 6, 1), 0, 9, None, None],
    ]:
        sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet():
    columns = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
    columns |= {
        "Case No": [2021000001.0, 2021000002.0, 2021000003.0],
        "Milepost": [12.085, 1234.5, float("nan")],
    }
    pq.write_table(pa.table(columns), stream := io.BytesIO(), row_group_size=2)
    return stream.getvalue()


SAME = {
    "clean.csv": text(),
    "_leading underscore.CSV": text(),
    "crlf.csv": text().replace("\n", "\r\n"),
    "carriage returns.csv": text().replace("\n", "\r"),
    "bom.csv": text().encode("utf-8-sig"),
    "windows.csv": text().encode("cp1252"),
    "utf16.txt": text(delimiter="\t").encode("utf-16"),
    "no last newline.csv": text().rstrip(),
    "all quoted.csv": text(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "other order.csv": text([row[::-1] for row in ROWS], HEADER[::-1]),
    "other case.csv": text(header=[name.upper().replace(" ", "_") for name in HEADER]),
    "trailing commas.csv": text([[*row, ""] for row in ROWS], [*HEADER, ""]),
    "trailing commas on rows.csv": text([[*row, ""] for row in ROWS]),
    "trailing comma on header.csv": text(header=[*HEADER, ""]),
    "title.csv": "Crash extract, all counties\nPrinted 1/2/2022,,,,,,,\n\n" + text(),
    "blank rows.csv": text([[], ROWS[0], [""] * 8, ROWS[1], ["", ""], [" "], ROWS[2], []]),
    "joined files.csv": text([ROWS[0], HEADER, *ROWS[1:]]),
    "semicolons.csv": text(with_column("Milepost", ["12,085", "1.234,5", ""]), delimiter=";"),
    "thousands.csv": text(with_column("Milepost", ["12.085", "1,234.5", "N/A"])),
    "padded.csv": text([[f" {cell} " for cell in row] for row in ROWS]),
    "excel dates.csv": text(with_column("Date", ["1/2/2021", "12/30/2021 12:00:00 AM", "6/1/74"])),
    "day first.csv": text(with_column("Date", ["02/01/2021", "30/12/2021", "01/06/1974"])),
    "serial dates.csv": text(with_column("Date", ["44198", "44560.44024", "27181"])),
    "fmcsa dates.csv": text(with_column("Date", ["02-JAN-21", "20211230 2140", "01-JUN-74"])),
    "sas dates.csv": text(with_column("Date", ["02JAN2021", "30DEC2021:16:30:00", "01JUN1974"])),
    "padded with nul.csv": text(with_column("Wet", ["True\0\0", "False\0", "\0"])),
    "excel times.csv": text(with_column("Time", ["45", "4:30:00 PM", "12:00 AM"])),
    "lost zeros.csv": text(
        with_column("Injury", ["1", "5.0", "9"], with_column("Route", ["2", "097AR", "90.0"]))
    ),
    "flags.csv": text(with_column("Wet", ["Y", "FALSE", "."])),
    "packed.csv.gz": gzip.compress(text().encode()),
    "download.zip": zipped(
        {"2021/Data/crashes.TXT": text(), "__MACOSX/2021/._crashes.TXT": "\0\5", "ReadMe.txt": "Hi"}
    ),
    "nested.zip": zipped({"inner.zip": zipped({"crashes.csv": text()})}),
    "book.xlsx": workbook(),
    "typed.parquet": parquet(),
}

REFUSED = {
    "empty.csv": ("", "is empty"),
    "page.csv": ("<!DOCTYPE html><html><body>403 Forbidden</body></html>", "HTML page"),
    "page.zip": ("<html>Not found</html>", "HTML page"),
    "cut.csv": (text()[:-22], "cut off"),
    "cut in quotes.csv": (text().split("then")[0] + "then", "cut off"),
    "cut.csv.gz": (gzip.compress(text().encode())[:-20], "cut-off archive"),
    "cut utf16.txt": (text().encode("utf-16")[:-1], "middle of a character"),
    "cut.zip": (zipped({"crashes.csv": text()})[:-30], "cut-off archive"),
    "cut.parquet": (parquet()[:-30], "cut off"),
    "unclosed.csv": (
        text().replace("Rear-ended", '"Rear-ended'),
        "unclosed or stray quote .* after .* 2021000001",
    ),
    "renamed.csv": (text().replace("Milepost", "Milepst"), "missing the column Milepost.*'Milepst'"),
    "twice.csv": (text([[*row, "1"] for row in ROWS], [*HEADER, "Route"]), "2 columns named Route"),
    "rounded ids.csv": (text(with_column("Case No", ["2.021E+09"] * 3)), "Case No.*spreadsheet rounded"),
    "either order.csv": (text(with_column("Date", ["1/2/2021", "3/4/2021", "6/1/1974"])), "date_order"),
    "either mark.csv": (text(with_column("Milepost", ["12,085", "3", ""]), delimiter=";"), "decimal_mark"),
    "long field.csv": (text(with_column("Story", ["x" * 1_100_000, "", ""])), "limit"),
    "binary.csv": (bytes(range(256)), "is not text"),
}


def save(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("name", SAME)
def test_reads_like_the_clean_file(tmp_path, name):
    save(tmp_path, name, SAME[name])
    assert values(records(tmp_path)["crashes"]) == EXPECTED


@pytest.mark.parametrize("name", REFUSED)
def test_names_the_file_and_the_cause(tmp_path, name):
    content, cause = REFUSED[name]
    save(tmp_path, name, content)
    with pytest.raises(CrashlakeError, match=f"{name}.*{cause}"):
        records(tmp_path)


def test_true_numbers_in_a_workbook_outvote_a_typed_comma():
    assert decimal_mark(["12.345", "7.125", "3,5"], Source(format="hsis", files="*"), None) == "."


def test_the_t_of_october_does_not_start_a_time():
    assert parse_date("01OCT20:10:30:00") == parse_date("2020-10-01T10:30") == date(2020, 10, 1)


def test_settings_settle_what_the_file_cannot(tmp_path):
    rows = with_column(
        "Milepost", ["12,085", "3", ""], with_column("Date", ["1/2/2021", "3/4/2021", "6/1/1974"])
    )
    save(tmp_path, "crashes.csv", text(rows, delimiter=";"))
    first = records(tmp_path, date_order="day_first", decimal_mark=",")["crashes"][0]
    assert (first["crash_date"], first["milepoint"]) == (date(2021, 2, 1), 12.085)


def test_an_archive_that_expands_too_far_is_refused_unread(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.csv", "w") as member,
    ):
        for _ in range(110):
            member.write(b"0" * 2**20)
    with pytest.raises(CrashlakeError, match="expands over"):
        records(tmp_path)


def test_malformed_rows_show_even_when_their_bad_field_is_not_loaded(tmp_path):
    save(tmp_path, "crashes.csv", "id,name,town\n1,Ann Lee,Bath\n2,Bob,Lee,Bath\n3,Cy\n4,Di,Lee\n")
    rows = records(tmp_path, {"tables": {"crashes": {"columns": {"crash_id": "id"}}}})["crashes"]
    assert [(row["_row"], row["_reason"], row["_record"]) for row in rows] == [
        (1, None, None),
        (2, "has more fields than the header", None),
        (3, "has fewer fields than the header", None),
        (4, None, None),
    ]


def test_a_shift_that_a_trailing_comma_hides_is_rejected(tmp_path):
    save(tmp_path, "crashes.csv", "id,road,hour,\n1,Main,5,\n2,Main,St,6\n3,Elm,7,\n")
    rows = records(tmp_path, {"tables": {"crashes": {"columns": {"crash_id": "id", "road": None}}}})[
        "crashes"
    ]
    assert [row["_reason"] for row in rows] == [None, "has more fields than the header", None]


def test_a_reject_keeps_its_fields_where_the_file_holds_nothing_personal(tmp_path):
    save(tmp_path, "crashes.csv", "id,milepoint\n1,near 12\n")
    source = {"tables": {"crashes": {"columns": {"crash_id": "id", "milepoint": None}}}}
    [reject] = records(tmp_path, source)["crashes"]
    assert reject["_reason"] == "milepoint is not a number"
    assert json.loads(reject["_record"]) == {"crash_id": "1", "milepoint": "near 12"}


@pytest.mark.parametrize("private", [{}, {"driver": {"personal": True}}, {"driver": {"type": "narrative"}}])
def test_a_shifted_row_shows_no_detail_in_any_column(tmp_path, private):
    lines = [
        "101,5,Bo Ray,K,Bath",
        "102,Ann Lee,K,Bath,",
        ",5,6,O,Ann Lee",
        "Ann Lee,x,,,",
        "103,5,6,Ann Lee,Bath",
    ]
    save(tmp_path, "crashes.csv", "\n".join(["id,lanes,driver,severity,town", *lines, ""]))
    columns = {"crash_id": "id", "lanes": None, "severity": None, "town": None, **private}
    rows = records(tmp_path, {"tables": {"crashes": {"columns": columns}}})["crashes"]
    assert [row["_reason"] is None for row in rows] == [True, False, False, False, True]
    assert "Lee" not in str([(row["_record"], row["_unlisted"]) for row in rows])
    assert json.loads(rows[1]["_record"]) == {
        "crash_id": "102",
        "lanes": "xxx xxx",
        "severity": "xxxx",
        "town": None,
    }


@pytest.mark.parametrize(
    ("lines", "town"),
    [
        ("1,Elm,Bath\n2,Main,Lee,\n3,Oak,Bath\n", "Lee"),
        ("1,Elm,Bath,\n2,Main,Lee\n3,Oak,Bath,\n", "Lee"),
        # As a town may be empty, this could be the road "Main,Lee".
        ("1,Elm,\n2,Main,Lee,\n3,Oak,Bath\n", None),
        ("0,Ash,Bath\n,Elm,\n2,Main,Lee,\n3,Oak,Bath\n", None),
    ],
)
def test_a_lone_trailing_comma_is_passed_over_unless_it_could_hide_a_shift(tmp_path, lines, town):
    save(tmp_path, "crashes.csv", "id,road,town\n" + lines)
    columns = {"crash_id": "id", "road": None, "town": None}
    row = records(tmp_path, {"tables": {"crashes": {"columns": columns}}})["crashes"][-2]
    assert (row["town"], row["_reason"]) == (town, None if town else "has more fields than the header")


@given(st.lists(st.text('ab ,"\né', max_size=12), min_size=40, max_size=150), st.integers(200, 900))
def test_any_split_of_a_file_gives_the_rows_that_the_csv_module_wrote(stories, piece_bytes):
    rows = [[str(number), f"<{story}>"] for number, story in enumerate(stories)]
    source = {"tables": {"crashes": {"columns": {"crash_id": "id", "narrative": "story"}}}}
    sizes = mock.patch.multiple(delimited, PIECE_BYTES=piece_bytes, BLOCK_BYTES=piece_bytes // 2)
    with tempfile.TemporaryDirectory() as folder, sizes:
        save(Path(folder), "crashes.csv", text(rows, ["id", "story"]))
        read = records(folder, source)["crashes"]
    assert [[row["crash_id"], row["narrative"]] for row in read] == rows


def test_a_large_plain_file_is_read_in_pieces(tmp_path):
    save(tmp_path, "crashes.csv", text(ROWS * 200))
    with mock.patch.object(delimited, "PIECE_BYTES", 5_000):
        read = records(tmp_path)["crashes"]
    assert values(read) == EXPECTED * 200
    assert len({row["_piece"] for row in read}) > 5
