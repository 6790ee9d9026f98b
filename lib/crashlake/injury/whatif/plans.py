"""From a study's scenarios to the changes that they make in a Spark frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import product
from math import prod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, NumericType, StringType

from crashlake.injury.settings import Scenario
from crashlake.injury.training import Labels
from crashlake.injury.whatif.catalogue import CONSEQUENCES, PUBLISHED, PUBLISHED_COLUMNS
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import columns_used, expression, require_columns
from crashlake.lake.table import quoted

MAX_VARIANTS = 64


@dataclass(frozen=True)
class Variant:
    """What happens to a `share` of the people. Partial compliance is an exact mixture of variants."""

    share: float
    steps: list[Scenario]


@dataclass(frozen=True)
class Plan:
    name: str
    description: str
    variants: list[Variant] = field(default_factory=list)
    levers: list[str] = field(default_factory=list)
    """The columns that it sets."""
    recomputed: dict[str, str] = field(default_factory=dict)
    """Derived columns that are made from the levers, and their SQL."""
    downstream: list[str] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    """The columns that decide whom it applies to."""
    obstacle: str | None = None
    """Why the data cannot express it."""

    @property
    def changed(self) -> list[str]:
        return [*self.levers, *self.recomputed]

    def new_name(self, variant: int, column: str) -> str:
        return f"_new {self.name} {variant} {column}".replace(".", "·")

    def apply(self, table: pa.Table, variant: int) -> tuple[Labels, pa.Table]:
        """The positions of the rows that a variant changes, and those rows as they become."""
        differs = np.zeros(len(table), bool)
        for name in self.levers:
            new = table[self.new_name(variant, name)]
            kind = pa.string() if pa.types.is_dictionary(new.type) else new.type
            old, new = table[name].cast(kind, safe=False), new.cast(kind)
            is_same = pc.fill_null(
                pc.equal(old, new), pc.and_(pc.is_null(old, nan_is_null=True), pc.is_null(new))
            )
            differs |= ~np.asarray(is_same)
        rows = table.filter(differs)
        for name in set(self.changed) & set(table.column_names):
            rows = rows.set_column(rows.column_names.index(name), name, rows[self.new_name(variant, name)])
        return np.flatnonzero(differs), rows


def make_plans(
    frame: DataFrame, scenarios: Sequence[Scenario | str], derived: Mapping[str, str], place: str
) -> list[Plan]:
    """Check the scenarios against `frame`, in which `derived` columns were made by that SQL. Runs no action."""
    own = [scenario for scenario in scenarios if isinstance(scenario, Scenario)]
    known = PUBLISHED | {scenario.name: scenario for scenario in own}
    if len({scenario.name for scenario in own}) < len(own):
        raise CrashlakeError(f"{place}: two scenarios have the same name.")
    names: list[str] = []
    for entry in scenarios:
        names += (
            list(PUBLISHED) if entry == "published" else [entry if isinstance(entry, str) else entry.name]
        )
    return [_plan(frame, name, known, derived, place) for name in dict.fromkeys(names)]


def with_new_values(frame: DataFrame, plans: Iterable[Plan]) -> DataFrame:
    """Add, for every variant, the value that each changed column takes."""
    plans = list(plans)
    kinds = {name: frame.schema[name].dataType for plan in plans for name in plan.changed}
    # Numbers become doubles, so that 55 * 0.9 is not cut to a whole number.
    old = {
        name: _column(name).cast("double" if isinstance(kind, NumericType) else kind)
        for name, kind in kinds.items()
    }
    backups = {name: f"_old_{number}" for number, name in enumerate(old)}
    frame = frame.withColumns(old | {backups[name]: value for name, value in old.items()})
    for plan in plans:
        for number, variant in enumerate(plan.variants):
            for step in variant.steps:
                when = F.expr(step.when)
                frame = frame.withColumns(
                    {
                        name: F.when(when, F.expr(sql)).otherwise(_column(name))
                        for name, sql in step.set.items()
                    }
                )
            for name, sql in plan.recomputed.items():
                frame = frame.withColumn(name, F.expr(sql))
            results = {plan.new_name(number, name): _column(name) for name in plan.changed}
            frame = frame.withColumns(results | {name: F.col(backups[name]) for name in plan.changed})
    return frame.drop(*backups.values())


def _column(name: str) -> Column:
    return F.col(quoted(name))


def _plan(
    frame: DataFrame, name: str, known: Mapping[str, Scenario], derived: Mapping[str, str], place: str
) -> Plan:
    variants = [variant for variant in _variants(name, known, (), place) if variant.steps and variant.share]
    scenario, columns = known[name], frame.columns
    description = scenario.description or " and ".join(scenario.combine) or name
    steps = {step.name: step for variant in variants for step in variant.steps}.values()
    for step in steps:
        needed = columns_used(" ".join([step.when, *step.set]), PUBLISHED_COLUMNS)
        if known[step.name] is not PUBLISHED.get(step.name):
            _check(frame, step, f"{place}.{step.name}")
        elif absent := sorted(set(needed) - set(columns)):
            return Plan(name, description, obstacle=f"The data has no {' or '.join(absent)}.")
        elif step != known[step.name] or not _has_usual_types(frame, needed):
            _check(frame, step, f"{place}.{step.name}")
    require_columns(frame, scenario.downstream or (), f"{place}.{name}.downstream")

    levers = list(dict.fromkeys(column for step in steps for column in step.set))
    downstream = set(scenario.downstream or ())
    for step in steps:
        causes = step.set if step.downstream is None else step.downstream
        downstream |= {*causes, *_consequences(causes, columns)}
    # A derived lever's sources record the same fact, and would contradict it.
    for column, sql in reversed(list(derived.items())):
        if column in levers:
            downstream |= set(columns_used(sql, columns))
    recomputed = _made_from(levers, derived)
    downstream = (downstream - {*levers, *recomputed}).union(_made_from(downstream - set(levers), derived))
    conditions = columns_used(" ".join(step.when for step in steps), columns)
    recomputed = {column: sql for column, sql in recomputed.items() if column not in downstream}
    return Plan(name, description, variants, levers, recomputed, sorted(downstream - set(levers)), conditions)


def _variants(name: str, known: Mapping[str, Scenario], within: tuple[str, ...], place: str) -> list[Variant]:
    if name not in known:
        raise unknown_name("scenario", name, known, place)
    if name in within:
        raise CrashlakeError(f"{place}: scenario '{name}' is a combination that includes itself.")
    scenario = known[name]
    parts = [_variants(part, known, (*within, name), place) for part in scenario.combine]
    if prod(map(len, parts)) > MAX_VARIANTS:
        raise CrashlakeError(f"{place}.{name}: combine at most six scenarios that have partial compliance.")
    variants = []
    for chosen in product(*parts):
        steps = [_restricted(step, scenario.when) for variant in chosen for step in variant.steps]
        share = scenario.compliance * prod(variant.share for variant in chosen)
        variants.append(Variant(share, steps if scenario.combine else [scenario]))
    return variants + ([Variant(1 - scenario.compliance, [])] if scenario.compliance < 1 else [])


def _restricted(step: Scenario, when: str) -> Scenario:
    return step if when == "true" else step.model_copy(update={"when": f"({when}) AND ({step.when})"})


def _check(frame: DataFrame, step: Scenario, place: str) -> None:
    def kind_of(sql: str, where: str) -> DataType:
        return frame.select(expression(frame, sql, where)).schema[0].dataType

    require_columns(frame, step.set, f"{place}.set")
    require_columns(frame, step.downstream or (), f"{place}.downstream")
    if not isinstance(kind_of(step.when, f"{place}.when"), BooleanType):
        raise CrashlakeError(f"{place}.when: `{step.when}` is not a true-or-false condition.")
    for name, sql in step.set.items():
        old, new = frame.schema[name].dataType, kind_of(sql, f"{place}.set.{name}")
        if not any(
            isinstance(old, kind) and isinstance(new, kind) for kind in (NumericType, BooleanType, StringType)
        ):
            raise CrashlakeError(
                f"{place}.set.{name}: the column is {old.simpleString()}, but `{sql}` is {new.simpleString()}. "
                "Values are Spark SQL, so text needs its own quotes."
            )


def _has_usual_types(frame: DataFrame, names: Iterable[str]) -> bool:
    """Spares the built-in scenarios several round trips to Spark's analyser."""
    return all(
        isinstance(frame.schema[n].dataType, BooleanType if n.startswith("is_") else NumericType)
        for n in names
    )


def _consequences(causes: Iterable[str], columns: Iterable[str]) -> list[str]:
    def matches(name: str, patterns: Iterable[str]) -> bool:
        return any(fnmatch(name.lower(), pattern) for pattern in patterns)

    effects = [
        effect
        for cause in causes
        for key, found in CONSEQUENCES.items()
        if matches(cause, key)
        for effect in found
    ]
    return [name for name in columns if matches(name, effects)]


def _made_from(sources: Iterable[str], derived: Mapping[str, str]) -> dict[str, str]:
    """The derived columns that depend on `sources`, directly or through one another."""
    reached, found = set(sources), {}
    for name, sql in derived.items():
        if name not in reached and columns_used(sql, reached):
            found[name] = sql
            reached.add(name)
    return found
