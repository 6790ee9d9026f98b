"""Study settings of the two carrier jobs."""

from datetime import date
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from crashlake.lake.settings import JobSettings, Settings

ViolationBasic = Literal[
    "unsafe_driving",
    "hours_of_service",
    "driver_fitness",
    "drugs_alcohol",
    "vehicle_maintenance",
    "hazardous_materials",
]
Basic = Literal[ViolationBasic, "crash_indicator"]
Share = Annotated[float, Field(gt=0, lt=1)]
Percentile = Annotated[float, Field(ge=0, le=100)]

VIOLATION_BASICS: tuple[str, ...] = get_args(ViolationBasic)
CRASH_INDICATOR = "crash_indicator"
OVERALL = "overall"

OVERALL_WEIGHTS: dict[Basic, float] = {
    "unsafe_driving": 0.35,
    "crash_indicator": 0.25,
    "hours_of_service": 0.15,
    "vehicle_maintenance": 0.10,
    "driver_fitness": 0.05,
    "drugs_alcohol": 0.05,
    "hazardous_materials": 0.05,
}


class CodeRule(Settings):
    """How to class violation codes. Those of MCMIS arrive without a BASIC."""

    basic: ViolationBasic | None
    """The BASIC that the codes belong to; null leaves them out of SMS and the scores."""
    severity_weight: int | None = Field(None, ge=1, le=10)
    """SMS severity weight, for rows that do not carry their own."""
    group: str | None = None
    """Violation group, from which rare codes borrow; by default the files' or the CFR section."""


class Thresholds(Settings):
    """SMS percentiles at or above which a BASIC is in alert."""

    passenger: Percentile
    """For passenger carriers."""
    hazmat: Percentile
    """For hazardous materials carriers."""
    other: Percentile
    """For all other carriers."""


class EditSettings(Settings):
    """Limits beyond which a census value is replaced by that of like carriers."""

    max_power_units: PositiveInt = 150_000
    """Largest believable fleet."""
    max_units_per_driver: PositiveFloat = 20
    """Most power units believable for each driver."""
    max_inspections_per_unit: PositiveFloat = 50
    """Most inspections believable for each power unit in a window."""
    min_miles_per_unit: PositiveFloat = 1_000
    """Fewest miles a year believable for each power unit."""
    max_miles_per_unit: PositiveFloat = 300_000
    """Most miles a year believable for each power unit."""
    max_mileage_age_years: PositiveInt = 5
    """Mileage reported for a year longer ago than this is stale."""
    min_donors: PositiveInt = 20
    """Like carriers needed for an imputation; with fewer, a wider class is used."""


class MatrixSettings(JobSettings):
    """Counts by carrier, edited exposure and FMCSA's SMS measures."""

    as_of: date | None = None
    """Last day of the 24-month window; the latest inspection's date if null."""
    items: Literal["code", "group"] = "code"
    """Whether an item is a violation code or a violation group."""
    edits: EditSettings = EditSettings()
    """Limits of the edit routines."""
    codes: dict[str, CodeRule] = {}
    """Rules by code, or by a code's first characters, that win over the files and the built-in
    rules. The longest match applies."""
    thresholds: dict[Basic, Thresholds] = {}
    """SMS alert thresholds that replace FMCSA's."""


class ModelSettings(Settings):
    """The item response model and its inference."""

    form: Literal["basics", "one_factor"] = "basics"
    """Correlated factors, one for each BASIC, or a single factor."""
    overall_weights: dict[Basic, NonNegativeFloat] = OVERALL_WEIGHTS
    """Weight of each BASIC in the overall score; a BASIC left out has none."""
    stop_effects: bool = True
    """Let violations found at one stop share a cause, so that they count as less evidence."""
    state_effects: bool = True
    """Estimate how readily each state cites each BASIC, and allow for it."""
    priors: bool = True
    """Let rare items borrow from their group. False gives marginal maximum likelihood."""
    inference: Literal["marginal", "nuts"] = "marginal"
    """Integrate the scores out, at any size, or sample the NumPyro model, on small data."""
    max_iterations: PositiveInt = 300
    """Steps of the marginal fit after which it is declared not to have converged."""
    nuts_draws: int = Field(1_000, ge=20)
    """Draws kept from each of two NUTS chains, after half as many of warm-up."""
    seed: int = Field(0, ge=0)
    """Seed of every random draw."""


class IrtSettings(JobSettings):
    """Safety scores with their uncertainty, and the rankings built on them."""

    model: ModelSettings = ModelSettings()
    """The item response model."""
    warm_start: bool = False
    """Start the fit from the last published model, which takes fewer steps."""
    worst_share: Share = 0.10
    """The q of `prob_worst`: the share of carriers that counts as the worst."""
    interval: Share = 0.90
    """Probability inside the intervals of scores and ranks."""
    size_strata: tuple[PositiveInt, ...] = Field((5, 25, 100), min_length=1)
    """Largest fleet, in power units, of each size stratum but the last."""
    crashes_per_million_mi: PositiveFloat | None = None
    """Cut-off of the absolute ranking; 1.5 times the rate of all scored carriers if null."""
    flag_probability: Share = 0.80
    """A carrier is flagged when it is at least this likely to be above the cut-off."""

    @model_validator(mode="after")
    def _strata_ascend(self) -> Self:
        if any(low >= high for low, high in pairwise(self.size_strata)):
            raise ValueError("size_strata must ascend, as in [5, 25, 100]")
        return self
