"""`crashlake carrier`: one carrier's scores and the reasons for them, in plain words."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from rich import box
from rich.console import RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from crashlake.carriers import matrix, tables
from crashlake.carriers.codes import items_of, plain_code
from crashlake.carriers.edits import REPORTED, trusted_mileage
from crashlake.carriers.explain import Explainer, Inspections, Totals
from crashlake.carriers.irt.estimator import CarrierIRT
from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import OVERALL
from crashlake.jobs.carrier_irt import MODEL
from crashlake.jobs.context import Results
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import to_arrow
from crashlake.lake.table import Table
from crashlake.lake.words import counted, heading
from crashlake.sources.tables import INSPECTIONS, VIOLATIONS

_MATRIX, _JOB = "carrier_matrix", "carrier_irt"
_LISTED_EVIDENCE = 12


def explain_carrier(
    results: Results, dot_number: str, without: Sequence[str] = (), *, name: str | None = None
) -> Iterator[RenderableType]:
    """The carrier's scores and SMS percentiles, what moved them, and the scores `without` some codes."""
    carrier = _Carrier(results, results.prefix_of(_JOB, name), dot_number.strip().lstrip("0"))
    settings = results.settings(carrier.job)
    exposure = carrier.rows(tables.CARRIER_EXPOSURE)
    if exposure.empty:
        raise CrashlakeError(f"No carrier has the DOT number {dot_number} in {results.warehouse.location}.")
    facts = exposure.iloc[0]
    yield Text(f"Carrier {carrier.dot_number}", "bold")
    if not facts["has_data"]:
        yield Text("No data: it was not inspected in the window, so it has no score.")
        return
    carrier.require_current_scores()
    explainer = carrier.explainer(exposure)
    disputed = [_disputed(asked, explainer.record.violations) for asked in without]
    scores = carrier.rows(tables.CARRIER_SCORES).set_index("dimension")

    yield Text(_activity(exposure, explainer.window))
    yield Text(_standing(scores.loc[OVERALL], settings, carrier.rows(tables.CARRIER_CRASH_RISK)))
    yield _score_table(scores, carrier.rows(tables.SMS_MEASURES).set_index("basic"), settings)
    yield _evidence_table(explainer, facts)
    if disputed:
        yield _dispute_table(explainer, disputed, scores)
    yield Text("These scores are research estimates, not official safety ratings.", "dim")


class _Carrier:
    """One carrier's rows of the tables behind the use of the job that is named `prefix`."""

    def __init__(self, results: Results, prefix: str | None, dot_number: str):
        self._results, self._prefix, self.dot_number = results, prefix, dot_number
        self.job = f"{prefix}_{_JOB}" if prefix else _JOB
        scoring = results.log.published[self.job]
        # A named job reads the counts of its own name if there are any, and else the unnamed ones.
        has_own_counts = tables.CARRIER_COUNTS.name not in scoring.input_versions
        self._runs = (results.log.published[f"{prefix}_{_MATRIX}" if has_own_counts else _MATRIX], scoring)

    def rows(self, table: Table) -> pd.DataFrame:
        return to_arrow(self._own(table)).to_pandas()

    def require_current_scores(self) -> None:
        """Reasons worked out from newer data than the scores' would not be the scores' reasons."""
        for run in self._runs:
            if self._results.log.versions_of(run.input_versions) != run.input_versions:
                raise CrashlakeError(f"The data has changed since {run.job} last ran. Run the study again.")

    def explainer(self, exposure: pd.DataFrame) -> Explainer:
        window = self._read(tables.CARRIER_WINDOWS).where(F.col("period") == tables.CURRENT).collect()[0]
        codes = to_arrow(self._read(tables.CARRIER_ITEMS)).to_pandas()
        record: Inspections | Totals
        if window.states:
            inspections = self._own(INSPECTIONS)
            may_be_own = F.coalesce(F.col("dot_number") == self.dot_number, F.lit(True))
            violations = matrix.with_owners(
                self._read(VIOLATIONS).where(may_be_own), F.broadcast(inspections)
            )
            events = to_arrow(matrix.events(inspections, violations, codes, window.states))
            record = Inspections(events, codes, window.last_date)
        else:
            record = Totals(self._own(tables.CARRIER_COUNTS).collect()[0].asDict(), codes)
        model = CarrierIRT.from_json(self._results.model(self.job, MODEL))
        return Explainer(model, codes, items_of(codes), exposure, window, record)

    def _read(self, table: Table) -> DataFrame:
        named = table.prefixed(self._prefix).name
        is_used = any(named in run.input_versions | run.output_versions for run in self._runs)
        return self._results.read(named if is_used else table)

    def _own(self, table: Table) -> DataFrame:
        return self._read(table).where(F.col("dot_number") == self.dot_number)


def _disputed(asked: str, disputable: Collection[str]) -> str:
    def plain(name: str) -> tuple[str, str]:
        code, _, day = name.partition("@")
        return plain_code(code), day.strip()

    for name in disputable:
        if plain(name) == plain(asked):
            return name
    raise unknown_name("violation of this carrier", asked, sorted(disputable), "--without")


def _activity(exposure: pd.DataFrame, window: Any) -> str:
    facts = exposure.iloc[0]
    when = f" from {window.first_date} to {window.last_date}" if window.last_date else ""
    parts = [f"{counted(facts['inspections'], 'inspection')}{when}"]
    for name, noun, rule in (
        ("power_units", "power unit", "power_units_rule"),
        ("mileage_mi", "annual mile", "mileage_rule"),
    ):
        if pd.notna(facts[name]):
            why = f" (estimated from like carriers: the census figure is {facts[rule].replace('_', ' ')})"
            parts.append(counted(facts[name], noun) + ("" if facts[rule] == REPORTED else why))
    miles, is_trusted = trusted_mileage(exposure)
    if facts["mileage_rule"] == REPORTED and not is_trusted[0]:
        parts.append(f"the scores take like carriers' {miles[0]:,.0f} miles instead")
    return "; ".join(parts) + "."


def _standing(overall: Any, settings: dict[str, Any], risks: pd.DataFrame) -> str:
    sentences = [
        "A score of 0 is the average carrier, higher is worse, and two in three lie between -1 and +1.",
        f"This carrier's overall score is {overall['theta_mean']:+.2f}, and the chance that it is among",
        f"the worst {100 * settings['worst_share']:g}% is {overall['prob_worst']:.0%}. Counting from the",
        f"worst, it probably ranks between {overall['rank_low']:,} and {overall['rank_high']:,}.",
    ]
    if pd.notna(before := overall["previous_theta_mean"]):
        sentences.append(f"At the last refresh it was {before:+.2f}.")
    for risk in risks.dropna(subset="crashes_per_million_mi").itertuples():
        flag = ", and it is flagged" if risk.is_flagged else ""
        sentences.append(
            f"Carriers like it have {risk.crashes_per_million_mi:.2f} crashes a million miles{flag}."
        )
    return " ".join(sentences)


def _table(title: str, first: str, *others: str) -> RichTable:
    table = RichTable(first, title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    for header in others:
        table.add_column(header, justify="right")
    return table


def _number(value: Any, style: str) -> str:
    return "-" if pd.isna(value) else format(value, style)


def _score_table(scores: pd.DataFrame, sms: pd.DataFrame, settings: dict[str, Any]) -> RichTable:
    worst = f"Chance of worst {100 * settings['worst_share']:g}%"
    headers = ["Score", f"{settings['interval']:.0%} interval", worst, "Since last refresh", "SMS percentile"]
    table = _table("Scores", "", *headers)
    both = scores.join(sms[["percentile", "is_alert"]], how="outer")
    for name in (name for name in (OVERALL, *sms_rules().basics) if name in both.index):
        row: Any = both.loc[name]
        table.add_row(
            heading(name),
            _number(row["theta_mean"], "+.2f"),
            f"{row['theta_low']:+.1f} to {row['theta_high']:+.1f}" if name in scores.index else "-",
            _number(row["prob_worst"], ".0%"),
            _number(row["theta_mean"] - row["previous_theta_mean"], "+.2f"),
            _number(row["percentile"], ".0f")
            + (" alert" if pd.notna(row["percentile"]) and row["is_alert"] else ""),
        )
    return table


def _evidence_table(explainer: Explainer, facts: pd.Series) -> RichTable:
    evidence = explainer.evidence()
    table = _table("What moved the scores", "Evidence", "BASIC", "Its score", "Overall")
    table.caption = (
        "Each line is the score as it is, less the score without that evidence. They need not add up."
    )
    largest = evidence.loc[evidence["overall_effect"].abs().nlargest(_LISTED_EVIDENCE).index]
    for piece in largest.sort_values("overall_effect", ascending=False).to_dict("records"):
        inspections = counted(piece["count"], "inspection")
        if pd.isna(piece["item"]):
            words = f"{inspections} found nothing"
        else:
            what = f" ({piece['description']})" if pd.notna(piece["description"]) else ""
            orders = f", {piece['oos']:,.0f} out of service" if piece["oos"] else ""
            words = f"{piece['item']}{what} at {inspections}{orders}"
        effects = (_number(piece[name], "+.2f") for name in ("basic_effect", "overall_effect"))
        table.add_row(Text(words), heading(piece["basic"]), *effects)
    if (effect := explainer.crash_effect()) is not None:
        table.add_row(
            f"{counted(facts['crashes'], 'crash', 'crashes')} for its mileage",
            "Crash indicator",
            "-",
            f"{effect:+.2f}",
        )
    return table


def _dispute_table(explainer: Explainer, codes: list[str], scores: pd.DataFrame) -> RichTable:
    table = _table(f"Without {', '.join(codes)}", "", "Score now", "Score without", "Change")
    for name, change in explainer.change_without(codes).items():
        now = scores["theta_mean"][name]
        if name == OVERALL or abs(change) >= 0.005:
            table.add_row(heading(name), f"{now:+.2f}", f"{now + change:+.2f}", f"{change:+.2f}")
    return table
