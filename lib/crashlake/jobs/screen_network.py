"""Fit safety performance functions, and rank the network's sites by empirical Bayes."""

from crashlake.jobs.context import Job
from crashlake.roads.screening import model_inputs, screen_network
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.tables import (
    LOCATED_CRASHES,
    ROAD_SEGMENTS,
    SCREENING_COVERAGE,
    SITE_RANKINGS,
    SPF_MODELS,
    SPF_RESIDUALS,
)

WRITES = (SITE_RANKINGS, SPF_MODELS, SPF_RESIDUALS, SCREENING_COVERAGE)


def check(job: Job[ScreenSettings]) -> None:
    job.read(LOCATED_CRASHES)
    model_inputs(job.read(ROAD_SEGMENTS), job.settings)


def run(job: Job[ScreenSettings]) -> None:
    job.progress("fitting the functions")
    found = screen_network(job.read(LOCATED_CRASHES), job.read(ROAD_SEGMENTS), job.settings)
    job.write(SITE_RANKINGS, found.rankings, is_unique=True)
    job.write(SPF_MODELS, found.models)
    job.write(SPF_RESIDUALS, found.residuals)
    job.write(SCREENING_COVERAGE, found.coverage)

    job.say(f"The study period is {found.period[0]} to {found.period[1]}.")
    groups = found.coverage.query("crashes > 0").sort_values("crashes", ascending=False)
    for verb, rows in (("Screened", groups.query("is_screened")), ("Left out", groups.query("~is_screened"))):
        if len(rows):
            parts = (f"{count:,} {outcome}" for outcome, count in rows[["outcome", "crashes"]].to_numpy())
            job.say(f"{verb} {rows['crashes'].sum():,} crashes ({'; '.join(parts).replace('_', ' ')}).")
