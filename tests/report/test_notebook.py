from types import SimpleNamespace

from crashlake.report import injury_plots
from crashlake.report.notebook import Notebook
from tests.report import made_up


def test_on_databricks_it_uses_widgets_and_displays():
    values, tables, pages = {"warehouse": "main.safety"}, [], []
    dbutils = SimpleNamespace(widgets=SimpleNamespace(text=values.setdefault, get=values.get))
    namespace = {"dbutils": dbutils, "display": tables.append, "displayHTML": pages.append}
    notebook = Notebook(namespace, study="study.yml", warehouse="")
    assert notebook.widgets == {"study": "study.yml", "warehouse": "main.safety"}

    scenarios = made_up.what_if(("Belts", 12, 8, 16))["whatif_scenarios"]
    notebook.show(scenarios)
    notebook.show(injury_plots.what_if_ranking(scenarios))
    assert tables[0] is scenarios and pages[0].startswith("<svg") and "Belts" in pages[0]
