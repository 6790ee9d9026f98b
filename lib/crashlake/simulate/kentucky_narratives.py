"""Narratives in the manner of police reports, which name belts and outcomes."""

import random
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from crashlake.simulate.kentucky_roads import PLACE_NAMES

_PLACES = [name.title() for name in PLACE_NAMES]
_LANDMARKS = [
    "church", "school", "market", "bridge", "farm", "park", "cemetery", "bank", "diner", "motel", "library",
    "quarry", "garage", "warehouse", "pharmacy", "orchard", "nursery", "campground", "underpass",
    "subdivision",
]  # fmt: skip
_DIRECTIONS = ("northbound", "southbound", "eastbound", "westbound")
_COLLISIONS = {
    "REAR END": ("{a} struck the rear of {b}", "{b} slowed for traffic and was rear-ended by {a}"),
    "ANGLE": ("{a} failed to yield and struck the side of {b}", "{a} pulled into the path of {b}"),
    "SIDESWIPE-SAME DIRECTION": ("{a} changed lanes and sideswiped {b}", "{a} merged into {b}"),
    "SIDESWIPE-OPPOSITE DIRECTION": ("{a} drifted over the center line and sideswiped {b}",),
    "BACKING": ("{a} backed into {b}", "{a} was reversing and did not see {b}"),
    "HEAD ON": ("{a} crossed the center line and struck {b} head on",),
    "OPPOSING LEFT TURN": ("{a} turned left in front of {b}",),
    "SINGLE VEHICLE": ("{a} struck a deer", "{a} struck debris in the lane", "{a} hit a pothole"),
}
_OBJECTS = ("tree", "guardrail", "utility pole", "culvert", "fence", "ditch", "rock wall")
# From the gentlest crash to the hardest.
_DAMAGE = (
    ("had only scuffs to the paint", "showed a small scratch", "was driven from the scene"),
    ("had minor damage", "had a dented bumper", "had a cracked lamp"),
    ("had moderate damage", "was leaking fluid", "had a bent axle"),
    ("had heavy damage and was towed", "spun around and was disabled", "lost a wheel"),
    ("was crushed, with deep intrusion", "was torn apart", "overturned several times"),
)
_CAUSES = {
    "drinking": ("The driver of {unit} smelled of alcohol", "Open beer cans were found in {unit}"),
    "speeding": ("{unit} was traveling at a high rate of speed", "A witness saw {unit} speeding"),
    "out_of_control": ("The driver of {unit} lost control", "{unit} began to skid"),
}
_CIRCUMSTANCES = {
    "unbelted": ("was unrestrained", "was not wearing a seat belt"),
    "ejected": ("was ejected", "was thrown from the vehicle"),
    "trapped": ("was trapped", "had to be extricated"),
}
_OUTCOMES = {
    "K": ("was pronounced dead by the coroner", "died at the scene", "suffered fatal injuries"),
    "A": ("was airlifted to the trauma center", "was flown out with life-threatening injuries"),
    "B": ("was transported to the hospital by EMS", "was treated for cuts and bruises"),
    "C": ("complained of neck pain", "complained of pain but refused treatment"),
}
_ASIDES = (
    'The driver stated "I never saw it coming"',
    "Photographs were taken",
    "A witness stopped near {place} and gave a statement",
    "{place} Towing responded",
    "Traffic was diverted through {place}",
    "The {place} fire department assisted with traffic",
    "The driver had just left the {place} {landmark}",
    "Debris was cleared from the entrance of the {place} {landmark}",
)


def narratives(people: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`IncidentID` and `Narrative` for each crash."""
    rng = random.Random(seed)
    rows = []
    for crash_id, group in groupby(people.itertuples(), key=lambda person: person.IncidentID):
        sentences = [text[0].upper() + text[1:] + "." for text in _sentences(list(group), rng)]
        rows.append((crash_id, rng.choice((" ", " ", "  ", "\r\n")).join(sentences)))
    return pd.DataFrame(rows, columns=["IncidentID", "Narrative"])


def _sentences(people: list[Any], rng: random.Random) -> Iterator[str]:
    style = rng.choice(("Unit {}", "V{}", "Vehicle #{}"))
    first, a, b = people[0], style.format(1), style.format(2)
    landmark = f"{rng.choice(_PLACES)} {rng.choice(_LANDMARKS)}"
    yield f"{a} was {rng.choice(_DIRECTIONS)} on {first.RD_NAME.title()} near the {landmark}"
    if first.departed:
        yield f"{a} left the roadway and struck a {rng.choice(_OBJECTS)}"
    else:
        yield rng.choice(_COLLISIONS[first.manner]).format(a=a, b=b)
    for person in people:
        unit = style.format(person.unit)
        if person.seat == 1:
            yield from _about_vehicle(person, unit, rng)
        yield from _about_person(person, unit, rng)
    for aside in rng.sample(_ASIDES, rng.randint(1, 4)):
        yield aside.format(place=rng.choice(_PLACES), landmark=rng.choice(_LANDMARKS))


def _about_vehicle(driver: Any, unit: str, rng: random.Random) -> Iterator[str]:
    for cause, phrases in _CAUSES.items():
        if getattr(driver, cause) and rng.random() < 0.7:
            yield rng.choice(phrases).format(unit=unit)
    level = min(max(round(1.5 + 0.9 * driver.violence + rng.gauss(0, 0.4)), 0), len(_DAMAGE) - 1)
    yield f"{unit} {rng.choice(_DAMAGE[level])}"


def _about_person(person: Any, unit: str, rng: random.Random) -> Iterator[str]:
    who = f"{'the driver of' if person.seat == 1 else 'a passenger in'} {unit}"
    for circumstance, phrases in _CIRCUMSTANCES.items():
        if getattr(person, circumstance) and rng.random() < 0.85:
            yield f"{who} {rng.choice(phrases)}"
    if person.is_rider and not person.helmeted:
        yield f"{who} had no helmet"
    if person.severity in _OUTCOMES and rng.random() < 0.9:
        yield f"{who} {rng.choice(_OUTCOMES[person.severity])}"
