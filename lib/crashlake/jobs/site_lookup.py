"""What `crashlake site` prints: a site's estimates, its crash patterns and its crashes."""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from crashlake.jobs.context import Results, job_name
from crashlake.lake import table as declared
from crashlake.lake.errors import unknown_name
from crashlake.lake.frames import keep
from crashlake.roads.patterns import ATTRIBUTES, Site, comparable_crashes, crash_patterns
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.tables import LOCATED_CRASHES, ROAD_SEGMENTS, SITE_RANKINGS

_MEASURES = (
    ("All crashes", "", "rank", ",.1f"),
    ("Fatal and serious", "_severe", "severe_rank", ",.2f"),
    ("Cost (USD)", "_cost_usd", "cost_rank", ",.0f"),
)
_SUGGESTIONS = 20


def explain_site(results: Results, site_id: str, name: str | None = None) -> Iterable[RenderableType]:
    """Describe one row of `site_rankings`. `name` chooses among several uses of `screen_network`."""
    prefix = results.prefix_of("screen_network", name)

    def read(table: declared.Table) -> DataFrame:
        own = table.prefixed(prefix)
        return results.read(own if results.has(own) else table)

    site = _find(read(SITE_RANKINGS), site_id)
    settings = ScreenSettings(**results.settings(job_name("screen_network", ScreenSettings(name=prefix))))
    yield Text(
        f"{site['route_id']}, milepoints {site['begin_milepoint']:g} to {site['end_milepoint']:g}: "
        f"{site['location_type'].replace('_', ' ')} crashes, {site['road_class']}, "
        f"{site['period_from']} to {site['period_to']}",
        style="bold",
    )
    yield _estimates(site, settings.interval)

    located, segments = read(LOCATED_CRASHES), read(ROAD_SEGMENTS)
    listed = [c for c in ("crash_id", "crash_date", "milepoint", *ATTRIBUTES) if c in located.columns]
    crashes = keep(comparable_crashes(located, segments, site, settings).select("is_at_site", *listed))
    patterns = [
        (
            row.attribute,
            row.value,
            row.crashes,
            f"{row.share:.0%}",
            f"{row.usual_share:.0%}",
            f"{row.q_value:.1g}",
        )
        for row in crash_patterns(crashes).itertuples()
    ]
    if patterns:
        headings = ("attribute", "value", "crashes", "share here", "on similar roads", "q")
        yield _table("Over-represented here", headings, patterns)
    else:
        yield Text("No kind of crash is more common here than chance would explain.")
    own = crashes.filter("is_at_site").select(listed).orderBy("milepoint", "crash_id").collect()
    yield _table(f"{len(own):,} crashes", listed, own)


def _find(rankings: DataFrame, site_id: str) -> Site:
    if rows := rankings.filter(F.col("site_id") == site_id).collect():
        return rows[0].asDict()
    likeness = F.levenshtein("site_id", F.lit(site_id))
    similar = rankings.orderBy(likeness, "rank").select("site_id").take(_SUGGESTIONS)
    raise unknown_name("site", site_id, [row.site_id for row in similar], SITE_RANKINGS.name)


def _estimates(site: Site, interval: float) -> Table:
    def row(label: str, suffix: str, rank: str, style: str) -> Sequence[object]:
        predicted, expected, low, high, excess = (
            format(site[name.format(suffix)], style)
            for name in ("predicted{}", "expected{}", "expected{}_low", "expected{}_high", "excess{}")
        )
        return (
            label,
            site[rank],
            f"{site[f'observed{suffix}']:,.0f}",
            predicted,
            expected,
            f"{low} to {high}",
            excess,
        )

    headings = ("", "rank", "observed", "predicted", "expected", f"{interval:.0%} interval", "excess")
    return _table("Estimates", headings, [row(*m) for m in _MEASURES if site[f"expected{m[1]}"] is not None])


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(*headings, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    return table
