# NHTSA's Crash Investigation Sampling System: CRASH with its narratives, GV, OCC and EJECT.
# A CISS code book was not available. The lists are read from the data, from CRSS's elements of the
# same names, and from other projects. Where none of those settles a meaning, the code is kept as it is.
tables:
  crashes:
    named: [crash]
    required: [crash_id, year, narrative, sample_weight]
    columns:
      crash_id: CASEID
      year: CRASHYEAR
      month: CRASHMONTH
      day_of_week:
        from: DAYOFWEEK
        missing: [9]
        codes: {1: Sunday, 2: Monday, 3: Tuesday, 4: Wednesday, 5: Thursday, 6: Friday, 7: Saturday}
      hour: {from: CRASHTIME, type: clock, missing: ["99:99"]}
      vehicle_count: VEHICLES
      event_count: {from: EVENTS, missing: [99]}
      collision_type:
        from: MANCOLL
        missing: [9]
        codes: {0: not with a vehicle in transport, 1: rear-end, 2: head-on, 3: rear to rear, 4: angle,
          5: sideswipe same direction, 6: sideswipe opposite direction}
      narrative: SUMMARY
      sample_weight: CASEWGT
      sampling_stratum: {from: PSUSTRAT, type: id, outcome: true}
      sampling_unit: {from: PSU, type: id, outcome: true}
      sampling_class: {from: CATEGORY, type: id, outcome: true}
    derive_after_joins:
      severity: substr('KABCO', _worst_injury, 1)

  vehicles:
    named: [gv]
    parent: crashes
    required: [crash_id, vehicle_number, _speed_limit_kmh]
    columns:
      crash_id: CASEID
      vehicle_number: VEHNO
      _speed_limit_kmh: {from: SPEEDLIMIT, type: number, missing: [0, 999]}
      speed_limit_mph: {sql: "5 * round(_speed_limit_kmh / 1.609344 / 5)"}
      model_year: {from: MODELYR, missing: [9999]}
      lanes: {from: RDLANES, missing: [9]}
      body_type:
        from: BODYCAT
        missing: [10]
        codes: {"1, 2": car, 3: utility vehicle, 4: van, 5: pickup, 6: other light vehicle, 7: bus, 8: large truck,
          9: motorcycle, 11: other}
      curb_weight_kg: {from: CURBWT, type: number, missing: [9999]}
      is_intersection: {from: RELTOJUNCT, codes: {2: true, "0, 1, 3-5": false}, missing: [9]}
      trafficway:
        from: TRAFFLOW
        missing: [9]
        codes: {1: divided with unprotected median, 2: divided with barrier, 3: one-way, 4: two-way undivided,
          5: undivided with left-turn lane}
      alignment: {from: ALIGNMENT, codes: {1: straight, 2: curve right, 3: curve left}, missing: [9]}
      grade: {from: PROFILE, codes: {1: level, 2: uphill, 3: hillcrest, 4: downhill, 5: sag}, missing: [9]}
      surface: {from: SURFCOND, codes: {1: dry, 2: wet, "3-5": snow or ice, "6-9, 98": other}, missing: [99]}
      light:
        from: LIGHTCOND
        missing: [9]
        codes: {1: daylight, 2: dark not lighted, 3: dark lighted, 4: dawn, 5: dusk}
      weather:
        from: WEATHER
        missing: [99]
        codes: {1: clear, 2: rain, 4: snow, 5: fog or smoke, 8: cloudy, "3, 6, 7, 9, 10, 98": other}
      traffic_control: {from: TRAFDEV, codes: {0: none, 1: signal, 2: stop sign, "3-8": other}, missing: [9]}
      pre_crash_movement:
        from: PREMOVE
        missing: [99]
        codes: {0: no driver, 1: going straight, 2: decelerating, 3: accelerating, 4: starting, 5: stopped,
          6: passing, 7: disabled in lane, 8: leaving parking, 9: entering parking, 10: turning right,
          11: turning left, 12: U-turn, 13: backing, 14: negotiating a curve, 15: changing lanes, 16: merging,
          17: avoidance, 98: other}
      critical_event:
        from: CRITCAT
        missing: [9]
        codes: {1: loss of control, 2: own travel, 3: other vehicle in lane, 4: other vehicle encroaching,
          5: non-motorist, 6: object or animal, 8: other}
      avoidance_code: {from: MANEUVER, type: id, missing: [99]}
      crash_type:
        from: CRASHCONF
        codes: {A: right roadside departure, B: left roadside departure, C: single-driver forward impact,
          D: rear-end, E: same-direction forward impact, F: same-direction sideswipe, G: head-on,
          H: opposite-direction forward impact, I: opposite-direction sideswipe, J: turn across path,
          K: turn into path, L: straight paths, M: backing or other}
      is_driver_drinking: {from: PARALCOHOL, codes: {0: false, 1: true}, missing: ["7-9"]}
      _is_driver_drugged: {from: PARDRUG, codes: {0: false, 1: true}, missing: ["7-9"]}
      is_driver_impaired: {sql: "is_driver_drinking OR _is_driver_drugged"}
      _is_skidding: {from: PRESTAB, codes: {1: false, "2-5, 7, 8": true}, missing: [0, 9]}
      is_out_of_control: {sql: "critical_event = 'loss of control' OR _is_skidding"}
      is_road_departure: {from: PRELOC, codes: {"1-3, 6, 7": false, "4, 5": true}, missing: [0, 9]}
      is_rollover: {from: ROLLTYPE, codes: {0: false, "1, 2": true}, missing: [9]}
      rollover_quarter_turns: {from: ROLLTURN, type: int, missing: [98, 99]}
      damage_plane:
        from: DAMPLANE
        missing: [9]
        codes: {F: front, B: back, L: left, R: right, T: top, U: undercarriage, "N": other, D: other, C: other, V: other}
      damage_level: {from: DAMSEV, type: int, missing: [9]}
      delta_v_kmh: {from: DVTOTAL, type: number, missing: [999]}
      delta_v_forward_kmh: {from: DVLONG, type: number, missing: [999]}
      delta_v_sideways_kmh: {from: DVLAT, type: number, missing: [999]}
      delta_v_estimate_code: {from: DVEST, type: id, missing: [9]}
      barrier_speed_kmh: {from: DVBES, type: number, missing: [999]}
      vin: {from: VIN, personal: true}
      driver_zip: {from: ZIP, personal: true}

  persons:
    named: [occ]
    parent: crashes
    inherits: [vehicles, crashes]
    required: [crash_id, vehicle_number, person_number, severity]
    columns:
      crash_id: CASEID
      vehicle_number: VEHNO
      person_number: OCCNO
      severity: {from: PARINJSEV, codes: {0: O, 1: C, 2: B, 3: A, 4: K}, missing: [5, 6, 9]}
      person_type: {from: ROLE, codes: {1: driver, 2: passenger}, missing: [9]}
      age_years: {from: AGE, missing: [999]}
      sex: {from: SEX, codes: {1: male, "2-6": female}, missing: [9]}
      seat:
        from: SEATLOC
        missing: [99]
        codes: {11: front left, 13: front right, 21: second left, 22: second middle, 23: second right,
          "31-54": further back, "12, 14, 19, 24, 29, 97, 98": other}
      # The investigator's finding where there is one, since people tell the police that they were belted.
      _is_belted_by_inspection: {from: BELTUSE, codes: {"0, 1": false, "2-8, 12-18": true}, missing: [99]}
      is_belted_by_police: {from: PARBELTUSE, codes: {0: false, "1-7": true}, missing: [8, 9]}
      is_belted: {sql: "coalesce(_is_belted_by_inspection, is_belted_by_police)"}
      airbag: {from: PARAIRBAG, codes: {0: not installed, 1: deployed, 2: not deployed}, missing: [3, 7, 9]}
      is_trapped: {from: ENTRAP, codes: {0: false, "1-3": true}, missing: [9]}
      # These two often come from medical records, so having them at all hints at an injury.
      height_cm: {from: HEIGHT, type: number, missing: [999], outcome: true}
      weight_kg: {from: WEIGHT, type: number, missing: [999], outcome: true}
      worst_ais: {from: MAIS, type: int, missing: [9, 99], outcome: true}
      injury_severity_score: {from: ISS, type: int, missing: [97, 99], outcome: true}
      is_dead: {from: MORTALITY, codes: {0: false, "1, 2": true}, outcome: true}
    parent_summaries:
      _worst_injury: "min(nullif(instr('KABCO', severity), 0))"

  ejections:
    named: [eject]
    parent: persons
    stored: false
    key: [crash_id, vehicle_number, person_number]
    repeats: true
    columns:
      crash_id: CASEID
      vehicle_number: VEHNO
      person_number: OCCNO
      is_ejected: {from: EJECTTYPE, codes: {0: false, "1-3": true}, missing: [8, 9]}
    parent_summaries:
      is_ejected: bool_or(is_ejected)
