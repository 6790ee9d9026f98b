"""Hold out half of each real carrier's counts. One stop can fall in both halves, so this checks fit only."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from crashlake.carriers import CarrierIRT, Counts

COLUMNS = {
    "unsafe_driving": ("UNSAFE_DRIV", "DRIVER"),
    "hours_of_service": ("HOS_DRIV", "DRIVER"),
    "driver_fitness": ("DRIV_FIT", "DRIVER"),
    "drugs_alcohol": ("CONTR_SUBST", "DRIVER"),
    "vehicle_maintenance": ("VEH_MAINT", "VEHICLE"),
}


@pytest.fixture(scope="module")
def real(real_data):
    with ZipFile(next((real_data / "fmcsa_sms_2016").glob("*.zip"))) as archive:
        rows = pd.read_csv(archive.open("SMS_C_PassProperty_2016Sep.txt")).query("INSP_TOTAL > 0")
    cited = rows[[f"{basic}_INSP_W_VIOL" for basic, _ in COLUMNS.values()]].to_numpy()
    return cited, np.maximum(rows[[f"{kind}_INSP_TOTAL" for _, kind in COLUMNS.values()]].to_numpy(), cited)


def held_out_log_loss(basics, fitted, held_out, **settings):
    at = [list(COLUMNS).index(basic) for basic in basics]
    model = CarrierIRT(**settings).fit(Counts.from_totals(fitted[0][:, at], fitted[1][:, at], basics))
    points, weights = np.polynomial.hermite_e.hermegauss(15)
    losses = {}
    for column, item in zip(at, model.items_.itertuples(), strict=True):
        mean, sd = model.scores_.of(item.basic if item.basic in model.scores_.dimensions else "overall")
        log_odds = item.intercept + item.discrimination * (mean[:, None] + sd[:, None] * points)
        chance = expit(log_odds) @ weights / weights.sum()
        cited, total = held_out[0][:, column], held_out[1][:, column]
        losses[item.basic] = -(cited @ np.log(chance) + (total - cited) @ np.log1p(-chance)) / total.sum()
    return losses


@pytest.mark.slow
def test_correlated_basics_predict_at_least_as_well_as_separate_ones(real):
    cited, total = real
    random = np.random.default_rng(0)
    half, clean = random.binomial(cited, 0.5), random.binomial(total - cited, 0.5)
    halves = (half, half + clean), (cited - half, total - half - clean)
    joint = held_out_log_loss(list(COLUMNS), *halves)
    one_factor = held_out_log_loss(list(COLUMNS), *halves, form="one_factor")
    for basic, loss in joint.items():
        separate = held_out_log_loss([basic], *halves)[basic]
        print(f"{basic}: correlated {loss:.4f}, separate {separate:.4f}, one factor {one_factor[basic]:.4f}")
        assert loss <= separate


@pytest.mark.slow
def test_one_factor_reproduces_the_reference_fit(real):
    model = CarrierIRT(form="one_factor", priors=False).fit(Counts.from_totals(*real, list(COLUMNS)))
    np.testing.assert_allclose(model.items_["discrimination"], [0.617, 0.760, 1.356, 1.222, 1.404], atol=0.02)
    np.testing.assert_allclose(model.items_["intercept"], [-2.404, -3.417, -2.825, -7.171, 1.078], atol=0.02)
