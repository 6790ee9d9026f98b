"""Widgets and output for a notebook that runs both on Databricks and as a plain script."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from crashlake.report.drawing import to_svg


class Notebook:
    """Give it the notebook's `globals()`, where Databricks puts `dbutils`, `display` and `displayHTML`.

    Elsewhere, widgets are command-line options, tables are printed and figures are saved.
    """

    def __init__(self, namespace: dict[str, Any], **defaults: str) -> None:
        self._namespace = namespace
        self._is_hosted = "dbutils" in namespace
        self._figures = 0
        self.widgets = self._from_widgets(defaults) if self._is_hosted else self._from_options(defaults)

    def show(self, result: Figure | pd.DataFrame) -> None:
        if isinstance(result, Figure):
            self._show_figure(result)
        elif result.empty:
            print("(no rows)")
        elif self._is_hosted:
            self._namespace["display"](result)
        else:
            print(result.to_string(index=False, max_rows=40, max_colwidth=60), end="\n\n")

    def _show_figure(self, figure: Figure) -> None:
        self._figures += 1
        if self._is_hosted:
            self._namespace["displayHTML"](to_svg(figure, str(self._figures)))
            return
        script = Path(self._namespace.get("__file__", "notebook")).stem
        path = Path(self.widgets["figures"], f"{script}-{self._figures}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
        print(f"Saved {path}")

    def _from_widgets(self, defaults: dict[str, str]) -> dict[str, str]:
        widgets = self._namespace["dbutils"].widgets
        for name, default in defaults.items():
            widgets.text(name, default)
        return {name: widgets.get(name) for name in defaults}

    def _from_options(self, defaults: dict[str, str]) -> dict[str, str]:
        parser = argparse.ArgumentParser()
        for name, default in (defaults | {"figures": "figures"}).items():
            parser.add_argument(f"--{name}", default=default, help="default: %(default)r")
        return vars(parser.parse_args())
