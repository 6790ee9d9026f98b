"""Estimate how injuries would change under each of the study's scenarios."""

from crashlake.injury import storage
from crashlake.injury.settings import WhatIfSettings
from crashlake.injury.tables import WHATIF_BREAKDOWN, WHATIF_RESULTS, WHATIF_SCENARIOS
from crashlake.injury.whatif.analysis import Analysis, WhatIf
from crashlake.injury.whatif.results import CAVEAT, ESTIMATED
from crashlake.jobs.context import Job
from crashlake.learning.splits import TEST

WRITES = (WHATIF_RESULTS, WHATIF_BREAKDOWN, WHATIF_SCENARIOS)


def check(job: Job[WhatIfSettings]) -> None:
    _analysis(job)


def run(job: Job[WhatIfSettings]) -> None:
    found = _analysis(job).run(job.progress)
    job.write(WHATIF_RESULTS, found.results)
    job.write(WHATIF_BREAKDOWN, found.breakdown)
    job.write(WHATIF_SCENARIOS, found.scenarios)
    job.save_model("what_if", storage.FORMAT, storage.dump(found.model))
    for metric, by_class in found.test_counts.to_dict().items():
        for severity, value in by_class.items():
            job.metric("what_if", TEST, f"{metric}_{severity.lower()}", value)
    _summarise(job, found)


def _analysis(job: Job[WhatIfSettings]) -> Analysis:
    return Analysis(job.rows(job.settings.rows_from(job.has)), job.settings, job.name)


def _summarise(job: Job[WhatIfSettings], found: WhatIf) -> None:
    scenarios = found.scenarios
    is_estimated = scenarios["status"].isin(ESTIMATED)
    job.say(f"Estimated {is_estimated.sum()} of {len(scenarios)} scenarios. {CAVEAT}")
    if "O" not in found.model.classes:
        job.say("The uninjured are not a class, so only people with a recorded injury are counted.")
    elif found.unlabelled_share > 0.1:
        job.say(
            f"Caution: {found.unlabelled_share:.0%} of the people have no severity, and are taken to be "
            "like the rest. If a blank means unhurt, code it as O."
        )
    best = scenarios.iloc[0]
    if best["deaths_avoided"] > 0:
        job.say(
            f"The most deaths are avoided by {best['scenario']}: {best['deaths_avoided']:,.0f} "
            f"({best['deaths_avoided_low']:,.0f} to {best['deaths_avoided_high']:,.0f})."
        )
    for name, note in scenarios[["scenario", "note"]].dropna().to_numpy():
        job.say(f"{name}: {note}")
    if missed := list(found.test_counts.query("abs(count - expected_count) > 3 * standard_error").index):
        job.say(
            f"Caution: on test rows the model's count of {', '.join(missed)} is over 3 standard errors out."
        )
