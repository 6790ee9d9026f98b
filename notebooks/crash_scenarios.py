# Databricks notebook source
# MAGIC %md
# MAGIC # Crash scenarios
# MAGIC Group crashes by k-prototypes, and find what goes with severe injury in each group.
# MAGIC
# MAGIC The widgets are a study file, its data folder and a warehouse. Only stale jobs run.

# COMMAND ----------

import crashlake
from crashlake.clusters import KPrototypes
from crashlake.report import scenario_plots
from crashlake.report.notebook import Notebook

notebook = Notebook(globals(), study="../conf/truck-crashes.yml", data="", warehouse="")
widgets = notebook.widgets
study = crashlake.load_study(widgets["study"], widgets["data"] or None, widgets["warehouse"] or None)
results = crashlake.run_study(study, ["ingest", "cluster_boost"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The clusters

# COMMAND ----------

notebook.show(results.read("cluster_summaries").orderBy("cluster").toPandas())
notebook.show(scenario_plots.elbow(results.read("cluster_costs").toPandas()))
notebook.show(scenario_plots.profiles(results.read("cluster_profiles").toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## A model for each cluster against one for all
# MAGIC Both are judged on the same test rows.

# COMMAND ----------

notebook.show(scenario_plots.precision_recall(results.read("cluster_curves").toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Common and particular factors

# COMMAND ----------

effects = results.read("feature_effects").toPandas()
notebook.show(scenario_plots.shap_summary(effects, results.read("shap_samples").toPandas()))
notebook.show(scenario_plots.factor_table(effects).reset_index())

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own clusters
# MAGIC `KPrototypes` takes a pandas frame of numbers and labels; `SparkKPrototypes` takes a Spark one.

# COMMAND ----------

settings = study.cluster_boost[0]
table = results.read(settings.rows.table)
columns = [name for name in settings.features if name in table.columns][:6]
clusters = KPrototypes(n_clusters=3).fit(table.select(columns).limit(20_000).toPandas())
notebook.show(clusters.cluster_centers_)
