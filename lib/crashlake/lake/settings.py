"""Bases for every section of a study file."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

from crashlake.lake.errors import describe_unknown, without_secrets

DEFAULT_KEEP_DAYS = 400

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]


def as_list(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Settings(BaseModel):
    """Immutable settings that refuse keys they do not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in keys and key not in cls.model_fields:
                    raise UnknownKeyError(str(key), keys)
        return given


class UnknownKeyError(ValueError):
    """Keeps the key, so that the study reader can point at its line."""

    def __init__(self, key: str, valid: list[str]) -> None:
        super().__init__(describe_unknown("key", key, valid))
        self.key = key


class JobSettings(Settings):
    """What every job's section has."""

    name: Name | None = None
    """Prefix of the job's tables, for a second use of the same job."""

    def spark_packages(self) -> tuple[str, ...]:
        """Maven coordinates that the job needs besides Delta."""
        return ()

    def outside_inputs(self) -> list[str]:
        """Describes what the job reads besides warehouse tables; when it changes, the job is out of date."""
        return []

    def recorded(self) -> str:
        """The settings as JSON for the run log, without the secrets that an address may hold."""
        return without_secrets(self.model_dump_json(by_alias=True))


class Join(Settings):
    """A table to join. Its name alone is short for `{table: name}`."""

    table: str
    """The warehouse table."""
    by: dict[str, str] = {}
    """For a column of its key, the column of the rows that holds it, if that has another name."""


def _join(given: Any) -> Any:
    return {"table": given} if isinstance(given, str) else given


class Rows(Settings):
    """The rows that a model learns from."""

    table: str
    """The warehouse table to start from."""
    join: Annotated[tuple[Annotated[Join, BeforeValidator(_join)], ...], BeforeValidator(as_list)] = ()
    """Tables to left-join on their keys. Columns that are already present are not repeated."""
    derive: dict[str, str] = {}
    """New columns as Spark SQL. Each may use the ones before it."""
    filters: dict[str, str] = {}
    """Labelled Spark SQL conditions that a row must meet; the rows that each drops are counted."""
    one_per: Texts = ()
    """Keep one row for each value of these columns, which become the key."""
    order_by: Texts = ()
    """Spark SQL expressions; `one_per` keeps the row where they are lowest. Ties go to the lowest key."""
