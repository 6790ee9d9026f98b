"""Read settings from YAML, and report each mistake with its line."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from crashlake.lake.errors import CrashlakeError, describe_unknown
from crashlake.lake.settings import UnknownKeyError

Model = TypeVar("Model", bound=BaseModel)


class _DatesAsText(SafeConstructor):
    """Codes such as 0000-00-00 look like dates. Settings that are dates parse the text themselves."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse_yaml(text: str, origin: str) -> Any:
    """YAML 1.2, in which `no` and `on` are words, `010` is ten, and a repeated key is an error."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsText
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CrashlakeError(f"{origin}{line}: not valid YAML: {error.problem}") from None
    except YAMLError as error:
        raise CrashlakeError(f"{origin}: not valid YAML: {error}") from None


def validate(model: type[Model], content: Any, origin: str, text: str = "") -> Model:
    """`content` as `model`. `text` is the YAML that it came from, for line numbers."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A list whose only item is wrong is also reported as too short.
        mistakes = [each for each in error.errors() if each["type"] != "too_short"] or error.errors()
        lines = dict.fromkeys(_describe(mistake, origin, text) for mistake in mistakes)
        raise CrashlakeError("\n".join(lines)) from None


def _describe(mistake: ErrorDetails, origin: str, text: str) -> str:
    path = list(mistake["loc"])
    context = mistake.get("ctx", {})
    message = mistake["msg"].removeprefix("Value error, ")
    if isinstance(context.get("error"), UnknownKeyError):
        path.append(context["error"].key)
    elif mistake["type"] == "missing":
        message = f"'{path[-1]}' is required."
    elif mistake["type"] == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = describe_unknown("value", str(mistake["input"]), choices)
    place, line = _locate(text, path)
    return f"{origin}{f', line {line}' if line else ''}{f' ({place})' if place else ''}: {message}"


def _locate(text: str, path: Sequence[str | int]) -> tuple[str, int | None]:
    """The part of `path` that the user wrote, and its line."""
    node, line, written = YAML(typ="safe", pure=True).compose(text), None, []
    for step in path:
        if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line + 1
        elif isinstance(node, MappingNode) and (found := [p for p in node.value if p[0].value == step]):
            line, node = found[0][0].start_mark.line + 1, found[0][1]
        elif isinstance(step, int):
            continue
        written.append(str(step))
    return ".".join(written), line
