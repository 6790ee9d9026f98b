# Databricks notebook source
# MAGIC %md
# MAGIC # Roads
# MAGIC Locate crashes on the network, and rank the sites that have more of them than roads like them.
# MAGIC
# MAGIC The widgets are a study file, its data folder and a warehouse. Only stale jobs run.

# COMMAND ----------

import crashlake
from crashlake.report import road_plots
from crashlake.report.gathering import map_lines
from crashlake.report.notebook import Notebook
from crashlake.roads import screen_network

notebook = Notebook(globals(), study="../conf/washington.yml", data="", warehouse="")
widgets = notebook.widgets
study = crashlake.load_study(widgets["study"], widgets["data"] or None, widgets["warehouse"] or None)
results = crashlake.run_study(study, ["ingest", "locate", "screen_network"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## How the crashes were located

# COMMAND ----------

located = results.read("located_crashes")
notebook.show(located.groupBy("match_status").count().toPandas())

# COMMAND ----------

# MAGIC %md
# MAGIC ## The worst stretches
# MAGIC Excess is the crashes expected here, less those typical of such a road.

# COMMAND ----------

rankings = results.read("site_rankings").where("location_type = 'open_road'")
worst = rankings.where("site_kind = 'window' AND rank <= 25").orderBy("rank").toPandas()
notebook.show(worst[["rank", "site_id", "observed", "predicted", "excess", "excess_low", "excess_high"]])

segments = rankings.where("site_kind = 'segment'")
if worst["geometry"].notna().any():
    notebook.show(road_plots.site_map(worst, map_lines(segments).toPandas()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Along the worst site's route, and the fit of the functions

# COMMAND ----------

route = worst["route_id"].iloc[0]
along = segments.where(segments.route_id == route).toPandas()
notebook.show(road_plots.strip_chart(along, worst[worst["route_id"] == route]))
curves = results.read("spf_residuals").toPandas()
if len(curves):
    notebook.show(road_plots.residuals(curves))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own screening
# MAGIC `screen_network` takes any Spark frames, and writes nothing. Here, mile-long windows.

# COMMAND ----------

settings = study.screen_network[0].model_copy(update={"window_mi": 1.0})
corridors = screen_network(located, results.read("road_segments"), settings).rankings
longer = corridors.where("site_kind = 'window' AND rank <= 10").orderBy("rank")
notebook.show(longer.select("rank", "site_id", "length_mi", "observed", "excess").toPandas())
