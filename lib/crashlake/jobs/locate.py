"""Overlay the roadway layers, and place every crash on them."""

from pyspark.sql import DataFrame

from crashlake.jobs.context import Job
from crashlake.lake.frames import keep
from crashlake.roads.join import BY_COORDINATES, BY_MILEPOINT
from crashlake.roads.locating import empty_results, locate_crashes, locate_new_crashes
from crashlake.roads.network import Network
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
    network = Network(job.read(ROAD_LAYERS), job.settings)
    job.progress("placing the crashes")
    if (added := _new_crashes(job, network)) is not None:
        job.carry_over(ROAD_SEGMENTS, NETWORK_FAULTS)
        job.append(LOCATED_CRASHES, keep(added))
        job.say(_summary(added, "new crashes"))
        return
    job.write(ROAD_SEGMENTS, network.keep().segments(), is_unique=True)
    job.write(NETWORK_FAULTS, network.faults())
    located = keep(locate_crashes(job.read(CRASHES), network))
    job.write(LOCATED_CRASHES, located, is_unique=True)
    job.say(_summary(located, "crashes"))


def _new_crashes(job: Job[LocateSettings], network: Network) -> DataFrame | None:
    """The rows that the published table lacks, if the rest of it still holds."""
    new = job.new_rows(CRASHES)
    if new is None or (earlier := job.previous(LOCATED_CRASHES)) is None:
        return None
    return locate_new_crashes(new, network, earlier)


def _summary(located: DataFrame, crashes: str) -> str:
    counts = {row.match_status: row["count"] for row in located.groupBy("match_status").count().collect()}
    by_milepoint, by_coordinates = counts.get(BY_MILEPOINT, 0), counts.get(BY_COORDINATES, 0)
    return (
        f"Located {by_milepoint + by_coordinates:,} of {sum(counts.values()):,} {crashes}: "
        f"{by_milepoint:,} by route and milepoint, {by_coordinates:,} by coordinates."
    )
