"""Work out what a refresh must read: nothing, only the new files, or all of a group of tables."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from crashlake.sources.plan import Part, Plan
from crashlake.sources.records import MOST_CODES_LISTED


@dataclass(frozen=True)
class Earlier:
    """What the last run read."""

    signatures: Collection[str]
    source_files: pd.DataFrame
    data_quality: pd.DataFrame

    def has_lost_a_table(self, plan: Plan) -> bool:
        labels = {part.label for part in plan.parts if part.inputs}
        return not set(self.source_files["source_table"].dropna()) <= labels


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


def only_new_files(group: list[Part], earlier: Earlier) -> list[Part] | None:
    """The group's parts with just their new files; None if those cannot be read apart from the old ones."""
    labels = [part.label for part in group]
    read_before = earlier.source_files[earlier.source_files["source_table"].isin(labels)]
    unchanged = [
        each.file.name for part in group for each in part.inputs if each.file.signature in earlier.signatures
    ]
    if sorted(unchanged) != sorted(read_before["source_file"]):
        return None
    parts = [
        replace(part, inputs=[each for each in part.inputs if each.file.signature not in earlier.signatures])
        for part in group
    ]
    growing = [part for part in parts if part.inputs]
    orphans = earlier.data_quality.groupby("source_table")["orphans"].sum()
    for part in parts:
        pointed_to = part.mapping.parent or part.mapping.refers_to
        gains_targets = any(other.name == pointed_to for other in growing)
        if gains_targets and (part.mapping.refers_to or orphans.get(part.label, 0)):
            return None
        shares_its_table = sum(other.mapping.into == part.mapping.into for other in group) > 1
        lacks_parents = part.mapping.parent and not gains_targets
        is_first = part.label not in set(read_before["source_table"])
        if part.inputs and (shares_its_table or part.mapping.is_layer or lacks_parents or is_first):
            return None
    return parts


def added_up(quality: pd.DataFrame) -> pd.DataFrame:
    """`data_quality`, from the stacked rows of the old files and of the new."""
    groups = quality.groupby(["source_table", "year", "column_name"], dropna=False, sort=False)
    counts = groups[["rows", "nulls", "unlisted_code_rows", "orphans", "duplicates"]].sum(min_count=1)
    codes = groups["unlisted_codes"].agg(lambda lists: sorted(set().union(*lists))[:MOST_CODES_LISTED])
    return counts.assign(unlisted_codes=codes).reset_index()
