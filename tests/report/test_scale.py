"""Made-up tables of national size, under the most generous settings, make a small page."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import shapely
from pyspark.sql import functions as F

from crashlake.carriers import tables as carriers
from crashlake.carriers.settings import IrtSettings
from crashlake.lake.frames import release_kept, to_arrow, to_spark
from crashlake.lake.runs import SUCCEEDED, Run
from crashlake.lake.tables import MODEL_METRICS
from crashlake.report.contents import CONTENTS
from crashlake.report.gathering import MOST_MAP_BYTES, Use
from crashlake.report.page import render
from crashlake.report.parts import Gathered
from crashlake.report.sections import provenance
from crashlake.report.settings import ReportSettings
from crashlake.roads import tables as roads
from crashlake.sources import tables as sources

CARRIERS, ITEMS, ROUTES, FILES = 700_000, 900, 3000, 5000
SETTINGS = {
    "screen_network": {"interval": 0.9, "rank_by": "excess"},
    "carrier_irt": IrtSettings().model_dump(),
    "ingest": {"data": "data", "sources": []},
}
REPORT = ReportSettings(top_sites=500, top_carriers=10_000, routes=[str(route) for route in range(20)])
BY_TYPE = {
    "string": "concat('a name of some length ', id)",
    "double": "rand(0)",
    "boolean": "id % 2 = 0",
    "date": "DATE '2024-01-01'",
    **dict.fromkeys(["int", "long", "bigint"], "id % 10000"),
}


@pytest.fixture(scope="module")
def tables(spark):
    made = {}

    def fill(table, count, /, **given):
        values = {column.name: BY_TYPE.get(column.type, "NULL") for column in table.columns} | given
        rows = spark.range(count).select([F.expr(sql).alias(name) for name, sql in values.items()])
        made[table.name] = table.conform(rows)

    carrier, basic = f"id % {CARRIERS}", "'vehicle_maintenance'"
    dimension = f"if(id < {CARRIERS}, 'overall', {basic})"
    scores = {"theta_mean": "randn(1)", "rank": f"{carrier} + 1"}
    fill(carriers.CARRIER_SCORES, 2 * CARRIERS, dot_number=carrier, dimension=dimension, **scores)
    fill(carriers.SMS_MEASURES, CARRIERS, dot_number=carrier, basic=basic, percentile="100 * rand(2)")
    fill(carriers.CARRIER_CRASH_RISK, CARRIERS, dot_number=carrier)
    fill(carriers.CARRIER_EXPOSURE, CARRIERS, dot_number=carrier, inspections="id % 87")
    fill(carriers.VIOLATION_ITEMS, ITEMS, basic="id % 6", description="repeat('long ', 400)")
    for table in (carriers.CRASH_RATE_CURVE, carriers.CARRIER_BACKTEST, carriers.CRASH_ASSOCIATIONS):
        fill(table, 0)
    fill(MODEL_METRICS, 0)

    kind = "element_at(array('open_road', 'intersection', 'ramp'), int(id % 3) + 1)"
    mile = f"(id div {ROUTES}) / 10"
    place = {"route_id": f"id div 3 % {ROUTES}", "begin_milepoint": mile, "end_milepoint": f"{mile} + 0.01"}
    ranks = dict.fromkeys(["rank", "severe_rank"], "id div 3 + 1")
    kinds = {"site_kind": "'segment'", "location_type": kind}
    fill(roads.SITE_RANKINGS, 100 * ROUTES, **place, **ranks, **kinds, line="id % 2999")
    random = np.random.default_rng(0)
    walks = random.normal(0, 0.005, (2999, 200, 2)).cumsum(axis=1) + random.uniform(40, 45, (2999, 1, 2))
    lines = pd.DataFrame({"line": range(2999), "geometry": shapely.to_wkb(shapely.linestrings(walks))})
    sites = made[roads.SITE_RANKINGS.name].drop("geometry")
    made[roads.SITE_RANKINGS.name] = sites.join(F.broadcast(to_spark(spark, lines)), "line")
    fill(roads.SPF_MODELS, 3000, location_type="'open_road'", road_class="id", observed="-id")
    curves = {"location_type": "'open_road'", "road_class": "id % 3000", "against": "'aadt'"}
    fill(roads.SPF_RESIDUALS, 3000 * 100, **curves)
    fill(roads.SCREENING_COVERAGE, 3, outcome=kind)

    fill(sources.SOURCE_FILES, FILES, source_table="id % 20")
    fill(sources.REJECTED_ROWS, 100_000)
    columns = {"source_table": "id % 20", "column_name": "id % 3001", "year": "2000 + id div 3001"}
    fill(sources.DATA_QUALITY, 30_000, **columns, rows="10000")
    yield made
    release_kept()


@pytest.fixture(scope="module")
def gathered(tables):
    def gather(job):
        use = Use(lambda table: tables[table.name], [], SETTINGS[job], REPORT)
        frames = {name: to_arrow(query).to_pandas() for name, query in CONTENTS[job].gather(use).items()}
        return Gathered(SETTINGS[job], frames, REPORT)

    return {job: gather(job) for job in SETTINGS}


def test_only_a_bounded_part_comes_to_the_driver(gathered):
    assert gathered["screen_network"]["network"]["geometry"].map(len).sum() == pytest.approx(
        MOST_MAP_BYTES, rel=0.05
    )
    assert max(map(len, gathered["carrier_irt"].frames.values())) == 20_000


def test_the_page_leaves_room_under_10_mb_for_the_other_sections(gathered):
    sections = [CONTENTS[job].describe(found) for job, found in gathered.items()]
    run = Run("1", "ingest", SUCCEEDED, datetime.now(), settings=json.dumps(SETTINGS["ingest"]))
    sections.append(provenance.describe([run], [run], gathered["ingest"]["source_files"], "4"))
    page = render("National", sections, datetime.now(), is_simulated=True)
    print(f"{len(page.encode()):,} bytes")
    assert len(page.encode()) < 8_500_000
    assert page.count("Along route") >= 20 and f"first 1,000 of {FILES:,} rows" in page
    assert "10,000 highest ranked of" in page
