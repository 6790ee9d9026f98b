"""Work out which files a refresh must read, so that its tables equal a rebuild from nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crashlake.sources.plan import Part, Plan


@dataclass(frozen=True)
class Earlier:
    """What the last run read."""

    signatures: Collection[str]
    source_files: pd.DataFrame
    data_quality: pd.DataFrame

    def has_lost_a_table(self, plan: Plan) -> bool:
        labels = {part.label for part in plan.parts if part.inputs}
        return not set(self.source_files["source_table"].dropna()) <= labels

    def quality_of(self, kept: pd.DataFrame) -> pd.DataFrame:
        """The rows of `data_quality` that the files in `kept` account for. They share no year with the rest."""
        quality = self.data_quality[self.data_quality["source_table"].isin(kept["source_table"])]
        gone = self.source_files.drop(kept.index)[["source_table", "first_year", "last_year"]]
        for label, first, last in gone.drop_duplicates().itertuples(index=False):
            quality = quality[(quality["source_table"] != label) | ~quality["year"].between(first, last)]
        return quality


@dataclass(frozen=True)
class Change:
    """How a group of parts differs from the last run's."""

    parts: list[Part]
    """With only the files that must be read."""
    kept: pd.DataFrame
    """The rows of `source_files` whose records stay as they are."""
    dropped: pd.DataFrame
    """The rows of `source_files` whose records go, or are read again."""

    def dropped_files(self, part: Part) -> list[str]:
        return list(self.dropped.loc[self.dropped["source_table"] == part.label, "source_file"])

    def touches(self, part: Part) -> bool:
        return bool(part.inputs or self.dropped_files(part))


def related_groups(plan: Plan) -> list[list[Part]]:
    """Parts whose rows can affect one another: by key, by inheritance, or by filling the same table."""
    groups: list[list[Part]] = []
    for part in (part for part in plan.parts if part.inputs):
        is_tied = [
            any(_are_tied(part, other) or _are_tied(other, part) for other in group) for group in groups
        ]
        merged = [other for group, tied in zip(groups, is_tied, strict=True) if tied for other in group]
        groups = [*(group for group, tied in zip(groups, is_tied, strict=True) if not tied), [*merged, part]]
    return groups


def _are_tied(part: Part, other: Part) -> bool:
    mapping = part.mapping
    is_named = other.name in (mapping.parent, mapping.refers_to, *mapping.inherits)
    return part.source.name == other.source.name and (is_named or mapping.into == other.mapping.into)


def change_in(group: list[Part], earlier: Earlier) -> Change | None:
    """None if the whole group must be read again."""
    family = {part.label: _family(part, part.name) for part in group}
    before = earlier.source_files[earlier.source_files["source_table"].isin(family)]
    if before["rows_superseded"].any() and any(map(_may_be_reordered, group)):
        return None
    keys = pd.MultiIndex.from_frame(before[["source_table", "source_file"]])
    unchanged = [
        (part.label, each.file.name)
        for part in group
        for each in part.inputs
        if each.file.signature in earlier.signatures
    ]
    before = before.assign(is_stale=~keys.isin(unchanged))
    is_dropped = pd.Series(False, before.index)
    for _, files in before.groupby(before["source_table"].map(family)):
        is_dropped |= _go_with_the_stale(files).reindex(before.index, fill_value=False)
    kept = set(keys[~is_dropped.to_numpy()])
    parts = [
        replace(part, inputs=[each for each in part.inputs if (part.label, each.file.name) not in kept])
        for part in group
    ]
    before = before.drop(columns="is_stale")
    change = Change(parts, before[~is_dropped], before[is_dropped])
    return change if kept and not any(_needs_kept_files(part, change, earlier) for part in parts) else None


def _may_be_reordered(part: Part) -> bool:
    """One file with no date in its name changes which of the others counts as newest."""
    return len({bool(each.file.stamp) for each in part.inputs}) > 1


def _family(part: Part, name: str) -> str:
    """The topmost parent of the table `name` of the part's source."""
    line = [name]
    while (parent := part.source.tables[line[-1]].parent) and parent not in line:
        line.append(parent)
    return line[-1]


def _go_with_the_stale(files: pd.DataFrame) -> pd.Series:
    """A record shares its year with its parent and children, so whole years are read again.

    So are files with superseded records, which may come back when a newer version goes.
    """
    first, last = files["first_year"].fillna(-np.inf).sort_values(), files["last_year"].fillna(np.inf)
    overlapping = (first > last[first.index].cummax().shift()).cumsum().reindex(files.index)
    is_in_doubt = files["is_stale"] | (files["rows_superseded"] > 0 if files["is_stale"].any() else False)
    return overlapping.isin(overlapping[is_in_doubt])


def _needs_kept_files(part: Part, change: Change, earlier: Earlier) -> bool:
    """Whether the change to this part, or to one that it points to, cannot be worked out from the files to read."""
    mapping, touched = part.mapping, {other.name for other in change.parts if change.touches(other)}
    strangers = {name for name in mapping.inherits if _family(part, name) != _family(part, part.name)}
    if mapping.refers_to in touched or (strangers and touched & {part.name, *strangers}):
        return True
    quality = earlier.data_quality[earlier.data_quality["source_table"] == part.label]
    if mapping.parent in touched and quality["orphans"].sum():
        return True
    shares_its_table = sum(other.mapping.into == mapping.into for other in change.parts) > 1
    has_parents = any(other.inputs for other in change.parts if other.name == mapping.parent)
    lacks_parents = part.inputs and mapping.parent and not has_parents
    is_first = part.label not in set(earlier.source_files["source_table"])
    return change.touches(part) and bool(shares_its_table or mapping.is_layer or lacks_parents or is_first)
