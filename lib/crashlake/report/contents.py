"""For each job, how its results are gathered and told."""

from collections.abc import Callable
from typing import NamedTuple

from crashlake.report import gathering
from crashlake.report.parts import Gathered, Section
from crashlake.report.sections import (
    carriers,
    data,
    injury,
    inspections,
    kernel,
    locating,
    roads,
    scenarios,
    what_if,
)


class Entry(NamedTuple):
    gather: Callable[[gathering.Use], gathering.Queries]
    describe: Callable[[Gathered], Section]


CONTENTS = {
    "screen_network": Entry(gathering.screen_network, roads.describe),
    "cluster_boost": Entry(gathering.cluster_boost, scenarios.describe),
    "injury_severity": Entry(gathering.injury_severity, injury.describe),
    "what_if": Entry(gathering.what_if, what_if.describe),
    "kernel_severity": Entry(gathering.kernel_severity, kernel.describe),
    "carrier_irt": Entry(gathering.carrier_irt, carriers.describe),
    "ingest": Entry(gathering.ingest, data.describe),
    "locate": Entry(gathering.locate, locating.describe),
    "carrier_matrix": Entry(gathering.carrier_matrix, inspections.describe),
}
"""In the report's order: findings, then the data that they rest on."""
