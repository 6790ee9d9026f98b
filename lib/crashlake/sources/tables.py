"""The tables that `ingest` writes. A source's mapping may add columns to them, and tables of its own."""

from crashlake.lake.table import Column, Table

_CRASH_ID = Column("crash_id", "string", "The agency's id of the crash.")
_VEHICLE_NUMBER = Column("vehicle_number", "int", "Within the crash; 0 or null for a person in no vehicle.")
_DOT_NUMBER = Column("dot_number", "string", "The carrier's US DOT number, without leading zeros.")
_INSPECTION_ID = Column("inspection_id", "string", "FMCSA's id of the inspection.")
_VIOLATION_CODE = Column("violation_code", "string", "The rule cited, in upper case and without punctuation.")
_DESCRIPTION = Column("description", "string", "The rule in words.")
_BASIC = Column("basic", "string", "The BASIC that the rule belongs to, such as vehicle_maintenance.")
_GROUP = Column("violation_group", "string", "FMCSA's group of like violations.")
_SEVERITY_WEIGHT = Column("severity_weight", "int", "SMS's severity weight.")
_SOURCE_FILE = Column(
    "source_file", "string", "The file that the row came from, relative to the data folder."
)
_TABLE = Column("source_table", "string", "The table of the source's mapping, after the source's name.")

CRASHES = Table(
    "crashes",
    "One crash.",
    key=("crash_id",),
    columns=(
        _CRASH_ID,
        Column("crash_date", "date", "Null where the agency does not publish the day."),
        Column("year", "int", "The year of the crash."),
        Column("severity", "string", "The worst injury in the crash: K, A, B, C or O."),
        _SOURCE_FILE,
    ),
)

VEHICLES = Table(
    "vehicles",
    "One vehicle in one crash.",
    key=("crash_id", "vehicle_number"),
    columns=(_CRASH_ID, _VEHICLE_NUMBER, _SOURCE_FILE),
)

PERSONS = Table(
    "persons",
    "One person named in one crash's report.",
    key=("crash_id", "vehicle_number", "person_number"),
    columns=(
        _CRASH_ID,
        _VEHICLE_NUMBER,
        Column("person_number", "int", "Within the vehicle or the crash, as the agency counts."),
        Column("severity", "string", "The person's injury: K, A, B, C or O. Null for witnesses and owners."),
        _SOURCE_FILE,
    ),
)

ROAD_LAYERS = Table(
    "road_layers",
    "One row of one roadway layer, as the agency gave it. Each layer adds its value columns.",
    columns=(
        Column("layer", "string", "The layer's name."),
        Column("route_id", "string", "As the file spells it."),
        Column("begin_milepoint", "double", "May be above the end, on a side that is measured backwards."),
        Column("end_milepoint", "double", "Null in a layer that gives only beginnings."),
        Column("extent", "string", "interval, until_next (lasts to the next row) or point."),
        Column("valid_from", "date", "The first day that the row describes; null if open."),
        Column("valid_to", "date", "The last day that the row describes; null if open."),
        Column("geometry", "binary", "The line as WKB, in longitude and latitude (EPSG:4326)."),
        _SOURCE_FILE,
    ),
)

CARRIERS = Table(
    "carriers",
    "One motor carrier: its census record, and its counts from the SMS output if that is a source.",
    key=("dot_number",),
    columns=(
        _DOT_NUMBER,
        Column("power_units", "bigint", "Trucks and buses, as reported."),
        Column("combination_units", "bigint", "Tractors and motorcoaches among them."),
        Column("drivers", "bigint", "As reported."),
        Column("mileage_mi", "double", "Miles in a year, from form MCS-150."),
        Column("recent_mileage_mi", "double", "Miles in a year, from FMCSA's latest source."),
        Column("mileage_year", "int", "The year that `mileage_mi` is for."),
        Column("is_passenger", "boolean", "Carries passengers."),
        Column("is_hazmat", "boolean", "Carries placardable hazardous materials."),
        Column("operation", "string", "interstate, intrastate hazmat or intrastate."),
        Column("state", "string", "Where the carrier is based."),
        _SOURCE_FILE,
    ),
)

INSPECTIONS = Table(
    "inspections",
    "One roadside inspection.",
    key=("inspection_id",),
    columns=(
        _INSPECTION_ID,
        _DOT_NUMBER,
        Column("inspection_date", "date", "The day of the inspection."),
        Column("level", "int", "The North American Standard inspection level."),
        Column("state", "string", "The state that reported it."),
        Column("is_hazmat", "boolean", "The load needed placards."),
        Column("oos_count", "int", "Out-of-service violations."),
        Column("driver_oos_count", "int", "Those that concern the driver."),
        Column("vehicle_oos_count", "int", "Those that concern the vehicle."),
        _SOURCE_FILE,
    ),
)

VIOLATIONS = Table(
    "violations",
    "One violation cited at one inspection. A code may repeat within an inspection.",
    columns=(
        _INSPECTION_ID,
        _VIOLATION_CODE,
        Column("is_out_of_service", "boolean", "It put the driver or the vehicle out of service."),
        Column("unit", "string", "The unit of the vehicle, or D for the driver."),
        _DOT_NUMBER,
        Column("inspection_date", "date", "Null from MCMIS files, like the columns that follow."),
        _BASIC,
        _GROUP,
        _DESCRIPTION,
        _SEVERITY_WEIGHT,
        _SOURCE_FILE,
    ),
)

VIOLATION_CODES = Table(
    "violation_codes",
    "One entry of a list of violation codes.",
    columns=(_VIOLATION_CODE, _DESCRIPTION, _BASIC, _GROUP, _SEVERITY_WEIGHT, _SOURCE_FILE),
)

CARRIER_CRASHES = Table(
    "carrier_crashes",
    "One carrier's vehicle in one reportable crash.",
    columns=(
        Column("report_state", "string", "The state that reported the crash."),
        Column("report_number", "string", "The state's number for the report."),
        Column("report_sequence", "int", "The vehicle's number within the report."),
        _DOT_NUMBER,
        Column("crash_date", "date", "The day of the crash."),
        Column("fatalities", "int", "People killed."),
        Column("injuries", "int", "People injured."),
        Column("is_tow_away", "boolean", "A vehicle was towed."),
        Column("is_hazmat_release", "boolean", "Hazardous material was released."),
        Column("is_not_preventable", "boolean", "FMCSA judged the crash not preventable."),
        _SEVERITY_WEIGHT,
        Column("time_weight", "int", "SMS's time weight, when the file was published."),
        _SOURCE_FILE,
    ),
)

SOURCE_FILES = Table(
    "source_files",
    "One file that a source's patterns matched. Rows read = loaded + rejected + superseded.",
    columns=(
        _SOURCE_FILE,
        Column("source_table", "string", "The table that it was read as; null if it fits none."),
        Column("rows_read", "bigint", "Records in the file, not counting headers and blank rows."),
        Column("rows_loaded", "bigint", "Records that were kept."),
        Column("rows_rejected", "bigint", "Records that are in `rejected_rows`."),
        Column("rows_superseded", "bigint", "Records that gave way to a newer version or a repeat."),
        Column("first_year", "int", "The earliest year of its records; null if any has none."),
        Column("last_year", "int", "The latest year of its records; null if any has none."),
    ),
)

REJECTED_ROWS = Table(
    "rejected_rows",
    "One record that could not be loaded.",
    columns=(
        _SOURCE_FILE,
        Column("source_row", "bigint", "Its row in the file, as a spreadsheet would number it."),
        _TABLE,
        Column("reason", "string", "What is wrong with it."),
        Column(
            "record",
            "string",
            "Its fields as JSON, as shapes such as `xxx 99` if the file may hold personal details; null if malformed.",
        ),
    ),
)

DATA_QUALITY = Table(
    "data_quality",
    "One column of one source table in one year.",
    columns=(
        _TABLE,
        Column("year", "int", "The year of the records; null where they have none."),
        Column("column_name", "string", "The column, by its name in the warehouse."),
        Column("rows", "bigint", "Rows loaded."),
        Column("nulls", "bigint", "Rows with no value, for whatever reason."),
        Column(
            "unlisted_code_rows", "bigint", "Rows whose code is not in the code list, and so became null."
        ),
        Column("unlisted_codes", "array<string>", "The first of those codes."),
        Column("orphans", "bigint", "On the columns that point to another table: rows that find nothing."),
        Column("duplicates", "bigint", "On the key's columns: records that were superseded."),
    ),
)

DATA_TABLES = {
    table.name: table
    for table in (
        CRASHES,
        VEHICLES,
        PERSONS,
        ROAD_LAYERS,
        CARRIERS,
        INSPECTIONS,
        VIOLATIONS,
        VIOLATION_CODES,
        CARRIER_CRASHES,
    )
}
