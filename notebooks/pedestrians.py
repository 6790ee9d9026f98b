# Databricks notebook source
# MAGIC %md
# MAGIC # Pedestrians
# MAGIC Severe injury by kernel conditional density and single index, beside a logit.
# MAGIC
# MAGIC The widgets are a study file, its data folder and a warehouse. Only stale jobs run.

# COMMAND ----------

import crashlake
from crashlake.nonparametric import KernelDensityClassifier
from crashlake.report import kernel_plots
from crashlake.report.notebook import Notebook

notebook = Notebook(globals(), study="../conf/pedestrians.yml", data="", warehouse="")
widgets = notebook.widgets
study = crashlake.load_study(widgets["study"], widgets["data"] or None, widgets["warehouse"] or None)
results = crashlake.run_study(study, ["ingest", "kernel_severity"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The three models

# COMMAND ----------

notebook.show(kernel_plots.comparison(results.read("kernel_comparison").toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Which features matter
# MAGIC The kernel ignores a feature whose bandwidth reaches its bound.

# COMMAND ----------

notebook.show(kernel_plots.bandwidths(results.read("kernel_bandwidths").toPandas()))
notebook.show(kernel_plots.effect_curves(results.read("kernel_effects").toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own model
# MAGIC `KernelDensityClassifier` follows scikit-learn. Here, age and sex alone, without survey weights.

# COMMAND ----------

people = results.read(study.kernel_severity[0].rows.table).where("person_type = 'pedestrian'")
rows = people.select("age_years", "sex", "severity").dropna().limit(20_000).toPandas()
model = KernelDensityClassifier().fit(rows[["age_years", "sex"]], rows["severity"].isin(["K", "A"]))
notebook.show(model.bandwidth_table())
notebook.show(model.effect_curve("age_years"))
