"""What sets each cluster apart, in words."""

import math
from collections.abc import Sequence

import pandas as pd

from crashlake.clusters.tables import OTHER, UNKNOWN
from crashlake.lake.words import Format, amount, bare_label, condition, decimals, number

# A description names this many features at most, each this many standard deviations from the rest.
TRAITS, LEAST_CONTRAST = 3, 0.25


def describe_clusters(profiles: pd.DataFrame, features: Sequence[str]) -> dict[int, str]:
    """A sentence for each cluster, from those of `features` that most set it apart."""
    traits = profiles[profiles["feature"].isin(features) & ~profiles["level"].isin([UNKNOWN, OTHER])]
    # A level that is rarer than usual says less than the one that takes its place.
    strength = traits["contrast"].where(traits["share"].notna(), traits["contrast"].abs())
    traits = traits.assign(strength=strength).query(f"strength >= {LEAST_CONTRAST}")
    traits = traits.sort_values("strength", ascending=False, kind="stable")
    traits = traits.drop_duplicates(["cluster", "feature"]).groupby("cluster").head(TRAITS)
    sentences = {}
    for cluster in profiles["cluster"].unique():
        phrases = [_phrase(trait) for _, trait in traits[traits["cluster"] == cluster].iterrows()]
        sentence = "; ".join(phrases) or "much like the rows as a whole"
        sentences[int(cluster)] = sentence[0].upper() + sentence[1:]
    return sentences


def _phrase(trait: pd.Series) -> str:
    """`no trailer (89%, against 47% overall)`, or `speed limit about 38 mph (against 47 mph overall)`."""
    feature = trait["feature"]
    if pd.notna(trait["share"]):
        shares = f"{trait['share']:.0%}, against {trait['overall_share']:.0%} overall"
        return f"{condition(feature, trait['level'])} ({shares})"
    mean, overall = trait["value"], trait["overall_value"]
    show: Format = number
    if number(mean) == number(overall):
        show = decimals(max(0, -math.floor(math.log10(abs(mean - overall)))))
    here, everywhere = (amount(feature, value, show) for value in (mean, overall))
    return f"{bare_label(feature)} about {here} (against {everywhere} overall)"
