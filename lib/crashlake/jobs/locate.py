"""Overlay the roadway layers, and place every crash on them."""

from pyspark.sql import DataFrame

from crashlake.jobs.context import Job
from crashlake.lake.frames import keep
from crashlake.roads.join import BY_COORDINATES, BY_MILEPOINT
from crashlake.roads.locating import empty_results, locate_crashes
from crashlake.roads.network import Network
from crashlake.roads.placeholders import discredits_earlier
from crashlake.roads.settings import LocateSettings
from crashlake.roads.tables import LOCATED_CRASHES, NETWORK_FAULTS, ROAD_SEGMENTS
from crashlake.sources.tables import CRASHES, ROAD_LAYERS

WRITES = (ROAD_SEGMENTS, LOCATED_CRASHES, NETWORK_FAULTS)


def check(job: Job[LocateSettings]) -> None:
    segments, located = empty_results(job.read(CRASHES), job.read(ROAD_LAYERS), job.settings)
    job.write(ROAD_SEGMENTS, segments)
    job.write(LOCATED_CRASHES, located)


def run(job: Job[LocateSettings]) -> None:
    job.progress("overlaying the layers")
    network = Network(job.read(ROAD_LAYERS), job.settings).keep()
    new = job.new_rows(CRASHES)
    earlier = None if new is None else job.previous(LOCATED_CRASHES)
    job.progress("placing the crashes")
    if new is None or earlier is None or discredits_earlier(new, earlier):
        job.write(ROAD_SEGMENTS, network.segments(), is_unique=True)
        job.write(NETWORK_FAULTS, network.faults())
        located = keep(locate_crashes(job.read(CRASHES), network))
        job.write(LOCATED_CRASHES, located, is_unique=True)
    else:
        job.carry_over(ROAD_SEGMENTS, NETWORK_FAULTS)
        added = keep(locate_crashes(new, network, earlier))
        job.append(LOCATED_CRASHES, added)
        located = earlier.select("match_status").union(added.select("match_status"))
    _summarise(job, located)


def _summarise(job: Job[LocateSettings], located: DataFrame) -> None:
    counts = {row.match_status: row["count"] for row in located.groupBy("match_status").count().collect()}
    for status, count in counts.items():
        job.metric("locate", status, "crashes", count)
    by_milepoint, by_coordinates = counts.get(BY_MILEPOINT, 0), counts.get(BY_COORDINATES, 0)
    job.say(
        f"Located {by_milepoint + by_coordinates:,} of {sum(counts.values()):,} crashes: "
        f"{by_milepoint:,} by route and milepoint, {by_coordinates:,} by coordinates."
    )
