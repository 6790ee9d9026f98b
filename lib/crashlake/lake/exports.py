"""A package's public names, imported on first use so that the command starts at once."""

import re
from collections import defaultdict
from importlib.resources import files
from typing import Any

import lazy_loader


def lazy_exports(package: str) -> tuple[Any, Any, list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for the names in the package's `__init__.pyi`.

    lazy_loader's own reader of stubs cannot open one inside the zip that a cluster is sent.
    """
    names = defaultdict(list)
    for module, name in re.findall(
        r"from \.(\S+) import (\w+)", (files(package) / "__init__.pyi").read_text()
    ):
        names[module].append(name)
    return lazy_loader.attach(package, submod_attrs=names)
