# Databricks notebook source
# MAGIC %md
# MAGIC # Carriers
# MAGIC Score motor carriers from their inspections. The scores are research estimates, not official ratings.
# MAGIC
# MAGIC The widgets are a study file, its data folder and a warehouse. Only stale jobs run.

# COMMAND ----------

import crashlake
from crashlake.carriers import CarrierIRT, Counts
from crashlake.report import carrier_plots
from crashlake.report.notebook import Notebook

notebook = Notebook(globals(), study="../conf/carriers-sms.yml", data="", warehouse="")
widgets = notebook.widgets
study = crashlake.load_study(widgets["study"], widgets["data"] or None, widgets["warehouse"] or None)
results = crashlake.run_study(study, ["ingest", "carrier_matrix", "carrier_irt"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The carriers most likely to be among the worst

# COMMAND ----------

overall = results.read("carrier_scores").where("dimension = 'overall'")
columns = ["rank", "dot_number", "prob_worst", "theta_mean", "theta_sd"]
scores = overall.select(columns).orderBy("rank", "dot_number").toPandas()
notebook.show(scores.head(20))

# COMMAND ----------

# MAGIC %md
# MAGIC ## How sure is a score?
# MAGIC The shaded part of each curve is the carrier's chance of being among the worst.

# COMMAND ----------

cutoff = carrier_plots.worst_cutoff(scores)
notebook.show(carrier_plots.posteriors(carrier_plots.contrasting_carriers(scores, cutoff), cutoff))
notebook.show(carrier_plots.item_curves(results.read("violation_items").toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Scores against later crashes
# MAGIC These tables are empty without dated inspections and a later year's crashes.

# COMMAND ----------

curve, backtest = results.read("crash_rate_curve").toPandas(), results.read("carrier_backtest").toPandas()
if len(curve):
    notebook.show(carrier_plots.crash_rate(curve))
if len(backtest):
    notebook.show(carrier_plots.backtest(backtest))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own model
# MAGIC `CarrierIRT` fits any carriers x items counts. Here, one factor for inspections cited in each BASIC.

# COMMAND ----------

measures = results.read("sms_measures").where(
    "basic IN ('unsafe_driving', 'hours_of_service', 'driver_fitness')"
)
cited = measures.groupBy("dot_number").pivot("basic").sum("events").fillna(0)
rows = cited.join(
    results.read("carrier_exposure").where("has_data").select("dot_number", "inspections"), "dot_number"
).toPandas()
counts = Counts.from_totals(rows.drop(columns=["dot_number", "inspections"]), rows["inspections"])
model = CarrierIRT(form="one_factor").fit(counts)
notebook.show(model.items_[["item", "intercept", "discrimination", "discrimination_se"]])
