"""The eleven published scenarios, and what is known to follow from what."""

from crashlake.injury.settings import Scenario


def _remove(name: str, column: str, description: str) -> Scenario:
    return Scenario(name=name, description=description, when=column, set={column: "false"})


def _add(name: str, column: str, description: str) -> Scenario:
    return Scenario(name=name, description=description, when=f"NOT {column}", set={column: "true"})


_PUBLISHED = (
    Scenario(
        name="rural_two_lane_45",
        description="Rural two-lane roads have a limit of 45 mph",
        when="is_rural AND lanes = 2 AND speed_limit_mph > 45",
        set={"speed_limit_mph": "45"},
    ),
    Scenario(
        name="limits_up_5",
        description="Every speed limit is 5 mph higher",
        when="speed_limit_mph > 0",
        set={"speed_limit_mph": "speed_limit_mph + 5"},
    ),
    _remove("no_impairment", "is_driver_impaired", "No driver is impaired"),
    _remove("no_road_departure", "is_road_departure", "No vehicle leaves the road"),
    _add("helmets", "is_helmeted", "Every rider wears a helmet"),
    _remove("no_alcohol", "is_driver_drinking", "No driver has been drinking"),
    _remove("no_speeding", "is_speeding", "No driver is speeding"),
    _remove("no_ejection", "is_ejected", "Nobody is ejected"),
    _remove("driver_in_control", "is_out_of_control", "Every driver keeps control"),
    _add("seat_belts", "is_belted", "Every occupant wears a seat belt"),
    _remove("no_entrapment", "is_trapped", "Nobody is trapped"),
)
PUBLISHED = {scenario.name: scenario for scenario in _PUBLISHED}
PUBLISHED_COLUMNS = ("is_rural", "lanes", *(column for scenario in _PUBLISHED for column in scenario.set))

# Patterns of column names. A group of them holds several records of one fact.
_EJECTION, _ENTRAPMENT = ("*eject*",), ("*trapped*", "*entrap*", "*extricat*")
_BELTS, _HELMETS = ("*belt*", "*restrain*"), ("*helmet*",)
_IMPAIRMENT = ("*impair*", "*drink*", "*alcohol*", "*drug*", "*fatigue*", "*drowsy*")
_SPEEDING = ("*speeding*", "*too_fast*", "*speed_related*")
_CONTROL = ("*out_of_control*", "*control_loss*", "*stability*", "*critical_event*", "*avoidance*")
_OFF_ROAD = ("*departure*", "*ran_off*")
_DEPARTURE = (*_OFF_ROAD, "*_event", "*_event_code", "crash_type*", "directional_analysis")
_FORCE = ("*impact_speed*", "*travel_speed*", "*delta_v*", "*barrier_speed*", "*damage*", "*rollover*")
_AFTERMATH = (*_FORCE, "*airbag*", "*air_bag*", "*fire", "*towed*", "event_count", *_EJECTION, *_ENTRAPMENT)
_CONDUCT = (*_SPEEDING, *_CONTROL, *_DEPARTURE, *_AFTERMATH)

CONSEQUENCES: dict[tuple[str, ...], tuple[str, ...]] = {
    _EJECTION: _EJECTION,
    _ENTRAPMENT: _ENTRAPMENT,
    _BELTS: (*_BELTS, *_EJECTION, *_ENTRAPMENT),
    _HELMETS: (*_HELMETS, "*restraint*"),
    _IMPAIRMENT: (*_IMPAIRMENT, *_CONDUCT, "*inattenti*", "*distract*"),
    ("*speed_limit*",): ("*speed_limit*", *_CONDUCT),
    _SPEEDING: _CONDUCT,
    _CONTROL: (*_CONTROL, *_DEPARTURE, *_AFTERMATH),
    _OFF_ROAD: (*_DEPARTURE, *_AFTERMATH),
    ("*impact_speed*", "*travel_speed*", "*delta_v*"): _AFTERMATH,
    ("*rollover*",): ("*rollover*", "*damage*", *_EJECTION, *_ENTRAPMENT),
}
"""When a scenario changes a column that matches a key, the columns that match its value change too."""

TWINS = {key: key for key in CONSEQUENCES} | {_HELMETS: (*_HELMETS, "*restraint*"), _OFF_ROAD: _DEPARTURE}
"""Those that record the same fact. They would contradict the change, so they are never held fixed."""
