"""The `injury_severity` and `what_if` sections of a study."""

from collections.abc import Callable
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from crashlake.lake.settings import JobSettings, Rows, Settings, Texts
from crashlake.learning.settings import SYNAPSEML_PACKAGE, Engine

ModelName = Literal[
    "random_forest",
    "random_forest_tfidf",
    "random_forest_word2vec",
    "adaboost",
    "adaboost_tfidf",
    "adaboost_word2vec",
    "xgboost",
    "xgboost_tfidf",
    "xgboost_word2vec",
    "tuned",
]
Severity = Literal["K", "A", "B", "C", "O"]
# YAML has already turned a bare `true` into a Python value.
Sql = Annotated[str, BeforeValidator(lambda sql: str(sql).lower() if isinstance(sql, bool) else sql)]


class PeopleSettings(JobSettings):
    """What both jobs need to know about the people that they model."""

    rows: Rows | None = None
    """One row per person. By default, `persons` joined to `vehicles`, and to `located_crashes` or
    else `crashes`. Witnesses and owners (`is_involved` false) are always left out."""
    features: Texts | None = None
    """Columns to learn from. By default, every number, flag and label that is not a key, a
    location, personal, or marked as giving away the outcome."""
    drop: Texts = ()
    """Columns to leave out of the features."""
    accept: Texts = ()
    """Features to keep even though they nearly determine a class."""
    max_local_rows: int = Field(250_000, ge=100)
    """The most training rows that are brought to one machine."""
    seed: int = Field(0, ge=0)
    """Seeds the splits and the models."""

    def rows_from(self, has_table: Callable[[str], bool]) -> Rows:
        """`rows`, or its default for a study that has these tables."""
        parents = ("vehicles", "located_crashes" if has_table("located_crashes") else "crashes")
        return self.rows or Rows(table="persons", join=tuple(filter(has_table, parents)))


class InjurySettings(PeopleSettings):
    """Compare models of a person's injury, and score everyone with the winner."""

    narrative: str | None = "narrative"
    """The free-text column; null for none. Text models are skipped where no narrative exists."""
    include_uninjured: bool = False
    """Add the uninjured (O) as a fifth class."""
    models: list[ModelName] = Field(list(get_args(ModelName)), min_length=1)
    """The candidates to compare."""
    mask_outcome_words: bool = True
    """Remove statements of the outcome, such as "pronounced dead", from the narratives."""
    outcome_words: Texts = ()
    """More words or phrases to mask. A final `*` stands for any ending."""
    shown_words: Texts = ()
    """More words that `injury_words` and the report may quote, besides the built-in list of words about
    crashes. A final `*` stands for any ending, so `"*"` shows every common word, names included."""
    max_missing_share: float = Field(0.5, ge=0, le=1)
    """The nine published models drop columns with a larger share of missing values."""
    top_features: int = Field(100, ge=1)
    """How many encoded features the nine published models keep, by random-forest importance."""
    max_terms: int = Field(5_000, ge=1)
    """The size limit of the narratives' vocabulary."""
    trees: int = Field(100, ge=1)
    """Trees, or boosting rounds, in each of the nine published models."""
    engine: Engine = "auto"
    """Where the boosted models train. `auto` moves them to `xgboost_spark` when the training rows
    outnumber `max_local_rows`; `synapseml` needs Spark 3.5."""

    def spark_packages(self) -> tuple[str, ...]:
        return (SYNAPSEML_PACKAGE,) if self.engine == "synapseml" else ()


class Scenario(Settings):
    """A change to some people's circumstances, or a combination of such changes."""

    name: str
    """Names the scenario in the results and in `combine`."""
    description: str | None = None
    """The scenario in a reader's words."""
    when: Sql = "true"
    """Spark SQL: the people to whom it applies."""
    set: dict[str, Sql] = Field(default_factory=dict)
    """For each column to change, its new value as Spark SQL over the old values."""
    downstream: Texts | None = None
    """Columns that follow from the changed ones, and so must not be held fixed. By default, the
    known consequences of each changed column."""
    compliance: float = Field(1.0, gt=0, le=1)
    """The share of the people it applies to who do change."""
    combine: Texts = ()
    """Instead of `set`: other scenarios, of the study or built in, to apply in this order."""

    @model_validator(mode="after")
    def _sets_or_combines(self) -> Self:
        if bool(self.set) == bool(self.combine):
            raise ValueError(f"scenario '{self.name}' needs either `set` or `combine`")
        return self


class InjuryCosts(Settings):
    """Comprehensive cost per person. The default is from the US DOT's 2022 guidance."""

    dollar_year: int = 2020
    """The year whose dollars the costs are in."""
    per_person_usd: dict[Severity, float] = Field(
        {"K": 11_600_000, "A": 554_800, "B": 151_100, "C": 77_200, "O": 3_900}, min_length=5
    )
    """The cost of each of K, A, B, C and O."""

    @model_validator(mode="after")
    def _is_dated(self) -> Self:
        if len(self.model_fields_set) == 1:
            raise ValueError("give `dollar_year` and `per_person_usd` together")
        return self


class WhatIfSettings(PeopleSettings):
    """Estimate how injuries would change under each scenario."""

    scenarios: list[Scenario | str] = Field(["published"], min_length=1)
    """Scenarios written out, names of built-in ones, or `published` for all eleven of those."""
    by: Texts | None = None
    """Columns by which to break the results down. By default `functional_class`, if present."""
    include_uninjured: bool = True
    """Model the uninjured where they are recorded, so that a scenario can prevent an injury."""
    weight: str | None = "sample_weight"
    """The survey weight, used where the column exists; null to ignore the sample design."""
    min_support: int = Field(5, ge=0)
    """A person is moved only if this many similar people were seen with the new value.
    0 lets scenarios extrapolate."""
    confidence: float = Field(0.95, gt=0, lt=1)
    """The level of the intervals."""
    costs: InjuryCosts = InjuryCosts()
    """The cost of each kind of injury."""
