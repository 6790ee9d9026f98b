# Databricks notebook source
# MAGIC %md
# MAGIC # Injury and what-if
# MAGIC Model each person's injury, and estimate how injuries would change under scenarios.
# MAGIC
# MAGIC The widgets are a study file, its data folder and a warehouse. Only stale jobs run.

# COMMAND ----------

import crashlake
from crashlake.injury import what_if
from crashlake.report import injury_plots
from crashlake.report.notebook import Notebook

notebook = Notebook(globals(), study="../conf/narratives.yml", data="", warehouse="")
widgets = notebook.widgets
study = crashlake.load_study(widgets["study"], widgets["data"] or None, widgets["warehouse"] or None)
results = crashlake.run_study(study, ["ingest", "injury_severity", "what_if"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The models compared

# COMMAND ----------

winner = results.read("model_metrics").where("job = 'injury_severity' AND metric = 'is_winner'").first().model
confusion = results.read("injury_confusion").toPandas()
notebook.show(injury_plots.comparison(confusion))
notebook.show(injury_plots.confusion(confusion, winner))
notebook.show(injury_plots.calibration(results.read("injury_calibration").toPandas(), winner))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Telling words

# COMMAND ----------

words = results.read("injury_words").toPandas()
if len(words):
    notebook.show(injury_plots.telling_words(words))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Scenarios
# MAGIC These are a model's associations among people who crashed. They leave out any crashes prevented.

# COMMAND ----------

scenarios = results.read("whatif_scenarios").toPandas()
notebook.show(injury_plots.what_if_ranking(scenarios))
notebook.show(scenarios[["scenario", "status", "deaths_avoided", "note"]])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own scenario
# MAGIC `what_if` takes a Spark frame of people. Here, half of the unbelted buckle up.

# COMMAND ----------

half = {"name": "half_buckle_up", "when": "NOT is_belted", "set": {"is_belted": "true"}, "compliance": 0.5}
persons, crashes = results.read("persons"), results.read("crashes")
repeated = set(persons.columns) - {"crash_id"}
found = what_if(persons.join(crashes.drop(*repeated), "crash_id"), [half])
notebook.show(found.results[["severity", "baseline_count", "change", "change_low", "change_high"]])
