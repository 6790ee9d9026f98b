"""Settings of the `locate` and `screen_network` jobs."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from crashlake.lake.settings import JobSettings, Name, Settings, Texts
from crashlake.roads.tables import SITE_RANKINGS

DRIFT_MI = 0.00005
"""Half of a fourth decimal: more than single precision loses, less than any agency records."""
_WORKING_COLUMNS = (
    *("begin", "end", "start", "stop", "outcome", "origin", "overdispersion", "is_ramp_route", "has_line"),
    *("severe_share", "severe_overdispersion", "injury_share", "injury_overdispersion"),
)


class LocateSettings(JobSettings):
    """Overlay the roadway layers and place every crash on them."""

    base_layers: Texts = ()
    """Layers that say where there is a road; the others are cut to them. By default, every layer
    whose rows have both a begin and an end."""

    tolerance_mi: float = Field(default=DRIFT_MI, ge=0, le=0.05)
    """Milepoints this close are the same point. Raise it to close slivers between rows."""

    point_length_mi: float = Field(default=0.01, gt=0)
    """Length assumed for a row that has only a beginning and does not last until the next row,
    such as a Washington curve."""

    cardinal_suffix: str = "-000"
    """How the id of a divided road's cardinal side ends."""

    non_cardinal_suffix: str = Field(default="-010", min_length=1)
    """How the id of its other side ends. That side borrows the values kept on the cardinal side."""

    ramp_routes: str = r"^\d+-[A-Z]+ ?-\w+ *-[1-9]\d\d$|^\d{3}[PQRS]\d"
    """Regular expression that finds ramps among the layers' route ids. A ramp crash is placed only
    on such a route. The default knows Kentucky's and Washington's ramps."""

    snap_tolerance_m: float = Field(default=75, gt=0, le=1000)
    """Farthest that a crash is moved from its coordinates to a centreline."""

    junction_radius_m: float = Field(default=40, ge=0)
    """A road with the reported name or number wins over roads up to this much nearer."""

    disagreement_m: float = Field(default=160, gt=0)
    """Coordinates farther than this from the reported milepoint disagree with it."""

    coordinate_crs: str = "EPSG:4326"
    """Reference system of the crashes' `longitude` (x) and `latitude` (y)."""

    @field_validator("ramp_routes")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from error
        return pattern


class AgencyFunction(Settings):
    """A published function: crashes a mile a year = calibration x exp(intercept + ...) x AADT^b."""

    intercept: float
    """Constant term, on the log scale."""

    aadt_exponent: float = 1
    """Power of AADT."""

    covariates: dict[str, float] = Field(default_factory=dict)
    """Coefficient of each covariate that the function uses."""

    overdispersion: float = Field(ge=0)
    """k in variance = mean + k x mean^2."""

    is_overdispersion_per_mile: bool = False
    """Whether a site's k is `overdispersion` divided by its length in miles."""

    calibration: float | None = Field(default=None, gt=0)
    """Calibration factor. By default, the class's observed crashes over its predicted crashes."""


class CrashCosts(Settings):
    """Cost of one crash by its worst injury. The defaults are old: give the agency's own."""

    K: float = Field(default=4_008_900, ge=0)
    """Fatal."""

    A: float = Field(default=216_600, ge=0)
    """Serious injury."""

    B: float = Field(default=79_000, ge=0)
    """Minor injury."""

    C: float = Field(default=44_900, ge=0)
    """Possible injury."""

    O: float = Field(default=7_400, ge=0)  # noqa: E741
    """No injury."""


class ScreenSettings(JobSettings):
    """Fit safety performance functions and rank sites by empirical Bayes."""

    first_year: int | None = Field(default=None, ge=1900, le=2200)
    """First year of the study period. It starts in the month of the first crash from then on."""

    last_year: int | None = Field(default=None, ge=1900, le=2200)
    """Last year of the study period. It ends in the month of the last crash up to then."""

    road_class: str = "'all roads'"
    """Spark SQL over `road_segments` that names a segment's class. Each class gets a function."""

    aadt: str | None = "aadt"
    """Spark SQL over `road_segments` for traffic. Null, for an inventory without counts, predicts
    from class and length alone."""

    covariates: dict[Name, str] = Field(default_factory=dict)
    """Further numeric terms of the functions, as name: Spark SQL over `road_segments`."""

    functions: dict[str, AgencyFunction] = Field(default_factory=dict)
    """The agency's own open-road functions by road class, used instead of fitting that class."""

    min_class_crashes: int = Field(default=50, ge=1)
    """A class with fewer crashes uses the function fitted to all classes together."""

    separate_intersections: bool = True
    """Screen crashes marked `is_intersection` apart from those on the open road."""

    segment_mi: float = Field(default=0.1, ge=0.01)
    """Road that is uniform in class and terms is cut into segments at multiples of this length."""

    window_mi: float = Field(default=0.3, gt=0)
    """Length of a sliding window."""

    step_mi: float = Field(default=0.1, ge=0.001)
    """Distance from one window's beginning to the next one's."""

    rank_by: Literal["expected", "excess"] = "expected"
    """Rank by the crashes to expect, or by those beyond what similar roads have."""

    interval: float = Field(default=0.9, gt=0, lt=1)
    """Probability that the intervals hold."""

    costs_usd: CrashCosts = CrashCosts()
    """Cost of one crash of each severity."""

    max_segments: int = Field(default=5_000_000, ge=1)
    """Most segments that are brought to one machine to fit the functions."""

    @property
    def terms(self) -> list[str]:
        """The quantities that the functions need of every site."""
        return [*(["aadt"] if self.aadt else []), *self.covariates]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.first_year and self.last_year and self.first_year > self.last_year:
            raise ValueError("first_year is after last_year")
        if self.step_mi > self.window_mi:
            raise ValueError("step_mi is longer than window_mi, which would skip road")
        taken = {*_WORKING_COLUMNS, *(column.name for column in SITE_RANKINGS.columns)}
        if clashes := sorted(taken & set(self.covariates)):
            raise ValueError(f"{clashes[0]!r} is a column of the rankings; give the covariate another name")
        if self.functions and self.aadt is None:
            raise ValueError("the agency's functions need aadt")
        for road_class, function in self.functions.items():
            if unknown := sorted(set(function.covariates) - set(self.covariates)):
                raise ValueError(f"the function for {road_class!r} uses {unknown[0]!r}; add it to covariates")
        return self
