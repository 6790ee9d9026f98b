"""Class each violation code: its BASIC, group and weight, and the item that it counts towards."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import VIOLATION_BASICS, CodeRule, MatrixSettings

FACTS = ["basic", "violation_group", "description", "severity_weight"]
_GROUP_CHARACTERS = 5


def plain_code(code: str) -> str:
    """A code as the tables spell it: `393.75(a)` is `39375A`."""
    return re.sub(r"[^0-9A-Z%]", "", code.upper())


def class_codes(cited: pd.DataFrame, listed: pd.DataFrame, settings: MatrixSettings) -> pd.DataFrame:
    """One row for each code in `cited`, which counts the `rows` of each code with its `FACTS`.

    The study's rules come first, then what the files say, the list of codes, and the built-in rules.
    """
    commonest = cited.sort_values(["rows", *FACTS], ascending=False)
    in_files, in_list = (
        frame.groupby("violation_code")[FACTS].first().to_dict("index")
        for frame in (commonest, listed.sort_values(FACTS))
    )
    study = {plain_code(code): rule for code, rule in settings.codes.items()}
    rows = []
    for code in sorted(map(str, in_files)):
        sources = {
            "study": _by_rule(code, study),
            "source": _known(in_files[code]),
            "list": _known(in_list.get(code, {})),
            "rule": _by_rule(code, sms_rules().codes),
        }
        facts = {"violation_group": code[:_GROUP_CHARACTERS], "severity_weight": 1}
        for source in reversed(sources.values()):
            facts |= source
        classed_by = next((name for name, source in sources.items() if "basic" in source), None)
        rows.append({"violation_code": code, "classed_by": classed_by, **facts})
    codes = pd.DataFrame(rows, columns=["violation_code", "classed_by", *FACTS])
    return _with_items(codes, settings)


def _known(facts: Mapping[Any, Any]) -> dict[str, Any]:
    """The facts that are given. A retired BASIC, such as Cargo-Related, is as good as none."""
    given = {name: value for name, value in facts.items() if pd.notna(value)}
    return {name: value for name, value in given.items() if name != "basic" or value in VIOLATION_BASICS}


def _by_rule(code: str, rules: Mapping[str, CodeRule]) -> dict[str, Any]:
    """What the rule with the longest matching start of `code` says of it."""
    for length in range(len(code), 0, -1):
        if rule := rules.get(code[:length]):
            given = {"violation_group": rule.group, "severity_weight": rule.severity_weight}
            return {"basic": rule.basic, **_known(given)}
    return {}


def _with_items(codes: pd.DataFrame, settings: MatrixSettings) -> pd.DataFrame:
    counted = codes[codes["basic"].isin(VIOLATION_BASICS)]
    if settings.items == "code":
        item = counted["violation_code"]
    else:
        # One name can be a group of two BASICs.
        is_shared = counted.groupby("violation_group")["basic"].transform("nunique") > 1
        group = counted["violation_group"].astype(str)
        item = group.mask(is_shared, group + " (" + counted["basic"].astype(str) + ")")
    item_id = pd.Series(pd.factorize(item, sort=True)[0], item.index, dtype="Int32")
    return codes.assign(item=item, item_id=item_id)


def items_of(codes: pd.DataFrame) -> pd.DataFrame:
    """One row for each item, in order of `item_id`."""
    by_item = codes.dropna(subset="item_id").sort_values("violation_code").groupby("item_id")
    items = by_item[["item", "basic", "violation_group", "description"]].first()
    is_group = items["item"] != by_item["violation_code"].first()
    items["description"] = items["description"].mask(is_group, items["violation_group"])
    return items.reset_index(drop=True)
