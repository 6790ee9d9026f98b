"""FMCSA's SMS rules, read from `sms_rules.yml`."""

from datetime import date
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
import pandas as pd

from crashlake.carriers.settings import CodeRule, Thresholds
from crashlake.lake.settings import Settings
from crashlake.lake.yaml_file import parse_yaml


class BasicRules(Settings):
    levels: tuple[int, ...] | None
    needs_placard: bool = False
    oos_weight: int = 0
    per: Literal["inspection", "power_unit"] = "inspection"
    grouped_by: Literal["inspections", "events"] = "inspections"
    groups: dict[Literal["all", "combination", "straight"], tuple[int, ...]]
    min_events: int
    latest_counts: bool = False
    thresholds: Thresholds


class SmsRules(Settings):
    time_weights: dict[int, int]
    severity_cap: int
    combination_share: float
    utilization: dict[str, dict[float, float]]
    basics: dict[str, BasicRules]
    codes: dict[str, CodeRule]

    @property
    def window_months(self) -> int:
        return max(self.time_weights)

    def time_weight(self, days: np.ndarray, last_day: date) -> np.ndarray:
        """The weight of events on `days`: zero outside the window, the newer band's on a boundary."""
        months = sorted(self.time_weights, reverse=True)
        starts = [months_before(last_day, count) for count in months]
        edges = np.array([*starts, np.datetime64(last_day) + 1], "datetime64[D]")
        weights = np.array([0, *(self.time_weights[count] for count in months), 0])
        return weights[np.searchsorted(edges, days.astype("datetime64[D]"), side="right")]


@cache
def sms_rules() -> SmsRules:
    text = files("crashlake.carriers").joinpath("sms_rules.yml").read_text(encoding="utf-8")
    return SmsRules(**parse_yaml(text, "sms_rules.yml"))


def months_before(day: date, months: int) -> date:
    return (pd.Timestamp(day) - pd.DateOffset(months=months)).date()


def is_relevant(basic: str, level: np.ndarray, is_hazmat: np.ndarray) -> np.ndarray:
    """Whether each inspection could have cited a violation of `basic`."""
    rules = sms_rules().basics[basic]
    at_level = np.ones(len(level), bool) if rules.levels is None else np.isin(level, rules.levels)
    return at_level & is_hazmat if rules.needs_placard else at_level
