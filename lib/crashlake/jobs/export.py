"""Take a table out of the warehouse: chosen rows and columns, as CSV, Excel, Parquet or GeoJSON."""

import json
import re
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.jobs.context import Results
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import expression, require_columns, to_arrow
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted

MOST_ROWS = 10_000_000
_MOST_ROWS_IN_A_SHEET = 1_048_575
_LONGEST_TEXT_IN_A_CELL = 32_767


def select_table(
    results: Results,
    table: str,
    where: str | None = None,
    order_by: str | None = None,
    columns: str | None = None,
) -> DataFrame:
    """A published table. Unless `order_by` says otherwise, it is in order of its rank or its key."""
    frame = results.read(table)
    if where:
        frame = frame.where(expression(frame, where, "--where"))
    order = [
        F.col(name).asc_nulls_last()
        for name in ["rank"] * ("rank" in frame.columns) + marked(frame, Mark.KEY)
    ]
    for step in reversed(order_by.split(",") if order_by else []):
        name = re.sub(r"(?i)\s+(asc|desc)$", "", step.strip())
        require_columns(frame, [name], "--order-by")
        column = F.col(quoted(name))
        order.insert(
            0, column.desc_nulls_last() if step.lower().split()[1:] == ["desc"] else column.asc_nulls_last()
        )
    chosen = [name.strip() for name in columns.split(",")] if columns else frame.columns
    require_columns(frame, chosen, "--columns")
    return (frame.orderBy(*order) if order else frame).select(*map(quoted, chosen))


def export_table(frame: DataFrame, path: Path) -> int:
    """Write `frame` in the format that the path's ending names, and return the count of rows."""
    writers = {
        ".csv": _write_csv,
        ".xlsx": _write_excel,
        ".parquet": pq.write_table,
        ".geojson": _write_geojson,
    }
    suffix = path.suffix.lower()
    if suffix not in writers:
        raise unknown_name("file ending", suffix, writers, str(path))
    if suffix == ".geojson" and "geometry" not in frame.columns:
        raise CrashlakeError("This table has no geometry column. Export it as .csv instead.")
    if frame.count() > (most := _MOST_ROWS_IN_A_SHEET if suffix == ".xlsx" else MOST_ROWS):
        raise CrashlakeError(f"That is over {most:,} rows. Use --where, or read the Delta table itself.")
    rows = to_arrow(frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        writers[suffix](rows, Path(folder, path.name))
        Path(folder, path.name).replace(path)
    return len(rows)


def _flat(rows: pa.Table) -> pa.Table:
    """Lists and maps as JSON text, and no binary columns."""
    columns = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if pa.types.is_nested(column.type):
            texts = [
                None if value is None else json.dumps(value, default=str) for value in column.to_pylist()
            ]
            columns[name] = pa.array(texts, pa.string())
        elif not pa.types.is_binary(column.type):
            columns[name] = column
    return pa.table(columns)


def _write_csv(rows: pa.Table, path: Path) -> None:
    rows = _flat(rows)
    # A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
    columns = [
        pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
        if pa.types.is_string(column.type)
        else column
        for column in rows.columns
    ]
    pyarrow.csv.write_csv(pa.table(columns, rows.column_names), path)


def _write_excel(rows: pa.Table, path: Path) -> None:
    import xlsxwriter

    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
        "constant_memory": True,
    }
    rows = _flat(rows)
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        # Its generic writer takes {=...} for an array formula whatever the options say.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, rows.column_names, workbook.add_format({"bold": True}))
        for number, row in enumerate(zip(*rows.to_pydict().values(), strict=True), 1):
            if sheet.write_row(number, 0, row):  # It would cut the text, and drop the rest of the row.
                raise CrashlakeError(
                    f"Row {number:,} has a text of over {_LONGEST_TEXT_IN_A_CELL:,} characters, which is "
                    "more than Excel holds. Export it as .csv."
                )


def _write_geojson(rows: pa.Table, path: Path) -> None:
    import pyogrio

    if rows["geometry"].null_count == len(rows):
        raise CrashlakeError(
            "These rows have no geometry, as no roadway layer has lines. Export them as .csv."
        )
    features = _flat(rows).append_column("geometry", rows["geometry"])
    pyogrio.write_arrow(
        features,
        path,
        driver="GeoJSON",
        geometry_name="geometry",
        geometry_type="Unknown",
        crs="EPSG:4326",
        layer_options={"RFC7946": "YES"},
    )
