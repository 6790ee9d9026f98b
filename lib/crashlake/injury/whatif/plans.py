"""From a study's scenarios to the changes that they make in a Spark frame."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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
from crashlake.injury.whatif.catalogue import CONSEQUENCES, PUBLISHED, PUBLISHED_COLUMNS, TWINS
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

    def columns_read(self, columns: Iterable[str]) -> list[str]:
        """Those of `columns` that applying it needs."""
        steps = [step for variant in self.variants for step in variant.steps]
        sql = [text for step in steps for text in (step.when, *step.set.values())]
        return [*self.changed, *columns_used(" , ".join([*sql, *self.recomputed.values()]), columns)]

    def new_name(self, variant: int, column: str) -> str:
        return f"_new_{self.name.encode().hex()}_{variant}_{self.changed.index(column)}"

    def apply(self, table: pa.Table, variant: int) -> tuple[Labels, pa.Table]:
        """The positions of the rows that a variant changes, and those rows as they become."""
        new = {name: _widened(table[self.new_name(variant, name)]) for name in self.changed}
        differs = np.zeros(len(table), bool)
        for name in self.levers:
            old = _widened(table[name])
            are_missing = pc.and_(*(pc.is_null(values, nan_is_null=True) for values in (old, new[name])))
            differs |= ~np.asarray(pc.or_(pc.equal(old, new[name]).fill_null(False), are_missing))
        columns = {name: new.get(name, table[name]) for name in table.column_names}
        return np.flatnonzero(differs), pa.table(columns).filter(differs)


def _widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as doubles, since `55 * 0.9` turns whole numbers into decimals."""
    is_number = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
    return column.cast(pa.float64(), safe=False) if is_number else column


def make_plans(
    frame: DataFrame,
    scenarios: Sequence[Scenario | str],
    place: str,
    derived: Mapping[str, str],
    refused: Collection[str],
) -> list[Plan]:
    """Check the scenarios against `frame`, and work out what each one touches. Runs no action.

    `derived` has the SQL of the frame's derived columns, and `refused` those that no model may use.
    """
    own = [scenario for scenario in scenarios if isinstance(scenario, Scenario)]
    known = PUBLISHED | {scenario.name: scenario for scenario in own}
    if len({scenario.name for scenario in own}) < len(own):
        raise CrashlakeError(f"{place}: two scenarios have the same name.")
    names: list[str] = []
    for entry in scenarios:
        names += (
            list(PUBLISHED) if entry == "published" else [entry if isinstance(entry, str) else entry.name]
        )
    return [_plan(frame, name, known, derived, refused, place) for name in dict.fromkeys(names)]


def with_new_values(frame: DataFrame, plans: Iterable[Plan]) -> DataFrame:
    """Add, for every variant, the value that each changed column takes."""
    added: dict[str, Column] = {}
    for plan in plans:
        for number, variant in enumerate(plan.variants):
            updates = [_update(step) for step in variant.steps]
            updates += [{name: F.expr(sql)} for name, sql in plan.recomputed.items()]
            names = {name: plan.new_name(number, name) for name in plan.changed}
            if len(updates) == 1:  # the usual case, which needs no projection of its own
                added |= {new: updates[0].get(name, _column(name)) for name, new in names.items()}
            else:
                frame = _in_turn(frame, updates, names)
    return frame.withColumns(added) if added else frame


def _update(step: Scenario) -> dict[str, Column]:
    return {
        name: F.when(F.expr(step.when), F.expr(sql)).otherwise(_column(name))
        for name, sql in step.set.items()
    }


def _in_turn(frame: DataFrame, updates: list[dict[str, Column]], names: dict[str, str]) -> DataFrame:
    """Apply updates that each see the last one's results, and leave the old columns as they were."""
    frame = frame.withColumns({new: _column(name) for name, new in names.items()})
    for update in updates:
        frame = frame.withColumns(update)
    swapped = {new: _column(name) for name, new in names.items()}
    return frame.withColumns(swapped | {name: _column(new) for name, new in names.items()})


def _column(name: str) -> Column:
    return F.col(quoted(name))


def _plan(
    frame: DataFrame,
    name: str,
    known: Mapping[str, Scenario],
    derived: Mapping[str, str],
    refused: Collection[str],
    place: str,
) -> Plan:
    variants = [variant for variant in _variants(name, known, (), place) if variant.steps]
    scenario, columns = known[name], frame.columns
    description = scenario.description or " and ".join(scenario.combine) or name
    steps = list({step.name: step for variant in variants for step in variant.steps}.values())
    for step in steps:
        # A column that a built-in scenario lacks is the data's limit; in the study's own, it is a slip.
        if (built_in := PUBLISHED.get(step.name)) is known[step.name]:
            needed = columns_used(f"{built_in.when}, {', '.join(step.set)}", dict.fromkeys(PUBLISHED_COLUMNS))
            if absent := [column for column in needed if column not in columns]:
                return Plan(name, description, obstacle=f"The data has no {' or '.join(absent)}.")
            if barred := [column for column in step.set if column in refused]:
                return Plan(name, description, obstacle=f"{barred[0]} is not allowed as a feature.")
            if step is built_in and _has_usual_types(frame, needed):
                continue
        _check(frame, step, f"{place}.{step.name}")
    require_columns(frame, scenario.downstream or (), f"{place}.{name}.downstream")

    levers = list(dict.fromkeys(column for step in steps for column in step.set))
    causes = [*(scenario.downstream or ())]
    causes += [c for step in steps for c in (step.set if step.downstream is None else step.downstream)]
    effects = {*causes, *_related(causes, CONSEQUENCES, columns), *_related(levers, TWINS, columns)}
    recomputed, downstream = _touched(levers, effects, derived, columns)
    conditions = columns_used(", ".join(step.when for step in steps), columns)
    return Plan(name, description, variants, levers, recomputed, downstream, conditions)


def _touched(
    levers: list[str], effects: set[str], derived: Mapping[str, str], columns: list[str]
) -> tuple[dict[str, str], list[str]]:
    """The derived columns to work out again from the levers, and the columns to leave free."""
    # A derived lever's sources record the same fact, and would contradict it.
    sources = {source for name in levers for source in columns_used(derived.get(name, ""), columns)}
    recomputed = _made_from(levers, derived)
    free = (effects | sources) - {*levers, *recomputed}
    free = free.union(_made_from(free, derived)) - set(levers)
    return {name: sql for name, sql in recomputed.items() if name not in free}, sorted(free)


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
                f"{place}.set.{name}: the column is {old.simpleString()}, but `{sql}` is "
                f"{new.simpleString()}. Values are Spark SQL, so text needs its own quotes."
            )


def _has_usual_types(frame: DataFrame, names: Iterable[str]) -> bool:
    """Spares the built-in scenarios several round trips to Spark's analyser."""
    return all(
        isinstance(frame.schema[n].dataType, BooleanType if n.startswith("is_") else NumericType)
        for n in names
    )


def _related(
    causes: Iterable[str], relation: Mapping[tuple[str, ...], tuple[str, ...]], columns: Iterable[str]
) -> list[str]:
    def matches(name: str, patterns: Iterable[str]) -> bool:
        return any(fnmatch(name.lower(), pattern) for pattern in patterns)

    keys = [key for cause in causes for key in relation if matches(cause, key)]
    effects = [pattern for key in keys for pattern in relation[key]]
    return [name for name in columns if matches(name, effects)]


def _made_from(sources: Iterable[str], derived: Mapping[str, str]) -> dict[str, str]:
    """The derived columns that depend on `sources`, directly or through one another."""
    reached, found = set(sources), {}
    for name, sql in derived.items():
        if name not in reached and columns_used(sql, reached):
            found[name] = sql
            reached.add(name)
    return found
