"""The sentences say what the numbers say, and no more surely."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson_2indep

from crashlake.lake import words
from crashlake.report.sections import carriers, data, injury, kernel, locating, what_if
from tests.report import made_up

MATRIX = [[20, 10, 10, 0], [5, 25, 20, 10], [0, 15, 200, 85], [0, 5, 95, 500]]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (words.number(12345.6), "12,346"),
        (words.number(9.96), "10"),
        (words.number(-0.0314), "\u22120.031"),
        (words.roughly(-37518.2), "\u221237,500"),
        (words.roughly(0.091), "0.1"),
        (words.listed(["a, b", "c"]), "a, b; and c"),
        (words.decimals(1)(-0.01), "0.0"),
        (words.percent(0.9999), "over 99.9%"),
        (words.percent(0.996), "99.6%"),
        (words.percent(1e-6), "under 0.1%"),
        (words.chance(1.0), "over 99%"),
        (words.dollars(-2.5e6), "\u2212$2.5 million"),
        (words.dollars(0), "$0"),
        (words.counted(1, "crash", "crashes"), "1 crash"),
        (words.listed("abcd", most=2), "a, b and 2 more"),
        (words.condition("is_dark", "false"), "not dark"),
        (words.condition("has_trailer", "false"), "no trailer"),
        (words.amount("speed_limit_mph", 35), "35 mph"),
        (words.amount("aadt", 12500), "12,500 vehicles a day"),
        (words.more_or_less("lanes", False), "fewer lanes"),
        (words.more_or_less("curve_radius_ft", True), "higher curve radius"),
        (words.label("speed_limit_mph"), "speed limit (mph)"),
        (words.label("driver_years_licensed"), "driver years licensed"),
        (words.label("age_years_is_missing"), "age is missing"),
        (words.outcome_words("severity in ('K','A')"), "fatal or serious injury"),
    ],
)
def test_wording(written, expected):
    assert written == expected


def test_every_row_is_accounted_for():
    lead, reason, skipped = data.describe(made_up.ingest((2020, 1000, 12, False))).findings
    assert all(part in lead for part in ("1,010 rows in 1 file", "1,000 were loaded", "7 ", "3 were repeats"))
    assert "has no crash_id" in reason and "notes.txt" in skipped


def test_the_change_between_years_has_the_interval_of_a_poisson_ratio():
    section = data.describe(made_up.ingest((2020, 1000, 12, False), (2021, 1400, 12, False)))
    low, high = confint_poisson_2indep(1400, 1, 1000, 1, method="score")
    assert f"40% (95% interval {low - 1:.0%} to {high - 1:.0%})." in section.findings[-1]
    quiet = data.describe(made_up.ingest((2020, 100, 12, False), (2021, 105, 12, False)))
    assert "chance alone" in quiet.findings[-1]


def test_fatal_and_serious_crashes_have_a_change_of_their_own():
    found = made_up.ingest(
        *((year, count, 12, False) for year, count in [(2020, 900), (2021, 950), (2020, 40), (2021, 20)])
    )
    found["years"]["severity"] = list("OOKA")
    everything, severe = data.describe(found).findings[-2:]
    assert "940 in 2020 to 970" in everything and "40 in 2020 to 20 in 2021: a change of \u221250%" in severe


@pytest.mark.parametrize("later", [(2021, 300, 4, False), (2021, 300, 12, True)])
def test_a_part_year_or_a_survey_shows_no_trend(later):
    section = data.describe(made_up.ingest((2020, 1000, 12, False), later))
    assert not any("change" in finding for finding in section.findings)


def test_a_column_that_empties_in_one_year_gets_a_caution():
    year = (2020, 1000, 12, False)
    assert not data.describe(made_up.ingest(year, nulls=(10, 40))).cautions
    assert "light" in data.describe(made_up.ingest(year, nulls=(10, 500))).cautions[0]


def test_unlocated_crashes_have_their_reason_and_a_caution():
    matches = made_up.frame(
        "year match_status crashes",
        (2020, "route_milepoint", 70),
        (2020, "off_route", 20),
        (None, "no_route", 10),
    )
    found = made_up.gathered(
        matches=matches.assign(conflicts=0, from_other_dates=0),
        faults=made_up.frame("fault layer rule count"),
    )
    section = locating.describe(found)
    assert section.findings == [
        "70 of 100 crashes (70%) were placed on a road. "
        "For 20 of the others, the milepoint is not on the route."
    ]
    assert section.cautions[0].startswith("30%")


def test_injury_findings_agree_with_scikit_learn_and_statsmodels():
    severe, overall, *_ = injury.describe(made_up.injury(MATRIX)).findings
    low, high = proportion_confint(60, 100, method="wilson")
    assert "60%" in severe and f"{low:.0%} to {high:.0%}" in severe and "75%" in severe
    actual, called = np.divmod(np.repeat(np.arange(16), np.ravel(MATRIX)), 4)
    assert f"it scores {f1_score(actual, called, average='macro'):.2f}" in overall
    assert overall.endswith(f"{f1_score(actual, np.full(len(actual), 3), average='macro'):.2f}.")


def test_masking_is_said_to_matter_only_if_the_scores_are_apart():
    same = injury.describe(made_up.injury(MATRIX, unmasked=MATRIX)).findings[2]
    assert same.endswith("either way.") and "reading the answer" not in same
    perfect = np.diag(np.sum(MATRIX, axis=1)).tolist()
    assert "left in it scores 1.00" in injury.describe(made_up.injury(MATRIX, unmasked=perfect)).findings[2]


def test_a_telling_word_has_its_odds_and_their_interval():
    low, high = np.exp(2 + np.array([-1.96, 1.96]) * 2 / 8)
    sentence = injury.describe(made_up.injury(MATRIX)).findings[-1]
    assert sentence.endswith(f"the odds are 7.4 times as high (95% interval {low:.1f} to {high:.0f}).")


def test_an_effect_is_told_in_its_units_and_only_if_it_is_clear():
    found = made_up.kernel_severity(
        *(("speed_limit_mph", mph, None, mph / 100) for mph in (15, 40, 70)),
        *(("is_dark", None, *point) for point in (("false", 0.2), ("true", 0.3), ("(missing)", 0.9))),
        *(("sex", None, *point) for point in (("male", 0.2), ("female", 0.23))),
    )
    speed, dark = filter(None, kernel.describe(found).findings)
    assert speed == (
        "The chance of fatal injury is 70% (95% interval 68% to 72%) where speed limit is 70 mph, and 15% "
        "(13% to 17%) where it is 15 mph."
    )
    assert "30%" in dark and "not dark" in dark and "90%" not in dark


def test_a_scenario_is_a_gain_only_if_its_interval_says_so():
    found = made_up.what_if(
        ("Vague", 30, -5, 65), ("Belts", 12, 8, 16), ("Faster", -6, -9, -3), ("Absent", *[None] * 3)
    )
    lead, harm, unclear, cost = what_if.describe(found).findings
    assert "Belts" in lead and "200 deaths" in lead and "12 (90% interval 8.0 to 16)" in lead
    assert "Faster" in harm and "rise by 6.0 (90% interval 3.0 to 9.0)" in harm
    assert "1 of the 3" in unclear and "$120 million" in cost
    assert what_if.describe(made_up.what_if(("Vague", 30, -5, 65))).findings[0].startswith("No scenario")
    assert what_if.describe(made_up.what_if(("Absent", *[None] * 3))).findings[0].startswith("None of")


def test_the_association_with_crashes_on_file_has_its_interval():
    found = made_up.carrier_irt()
    found.frames["crash_associations"] = made_up.frame(
        "dimension inspections crashes rate_ratio rate_ratio_low rate_ratio_high",
        ("overall", "all", 900, 1.5, 1.4, 1.65),
    )
    assert "(95% interval 1.40 to 1.65)" in carriers.describe(found).findings[-1]


def test_flagged_carriers_come_with_the_number_expected_to_be_wrong():
    found = made_up.carrier_irt()
    chances = found["sample"].query("prob_worst >= 0.8")["prob_worst"]
    section = carriers.describe(found)
    assert f"400 inspected carriers, {len(chances)} are" in section.findings[0]
    assert f"about {round((1 - chances).sum())} " in section.findings[0]
    assert "not been tested" in section.cautions[0]
    assert "none is" in carriers.describe(made_up.carrier_irt(sd=30)).findings[0]
