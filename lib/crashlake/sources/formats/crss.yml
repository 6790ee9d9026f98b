# NHTSA's Crash Report Sampling System (2016 on): the accident, vehicle and person files.
# Codes follow the CRSS Analytical User's Manual. Imputed twins of columns are not loaded.
tables:
  crashes:
    named: [accident, accidents, "accident[ _-]*[0-9)]"]
    required: [crash_id, year, severity, sample_weight]
    columns:
      crash_id: CASENUM
      year: YEAR
      month: {from: MONTH, missing: [99]}
      day_of_week:
        from: DAY_WEEK
        missing: [9]
        codes: {1: Sunday, 2: Monday, 3: Tuesday, 4: Wednesday, 5: Thursday, 6: Friday, 7: Saturday}
      hour: {from: HOUR, missing: [99]}
      # 5 is injured with severity unknown, 6 died before the crash, 8 nobody involved.
      severity: {from: MAX_SEV, codes: &kabco {0: O, 1: C, 2: B, 3: A, 4: K}, missing: [5, 6, 8, 9]}
      injured_count: {from: NUM_INJ, missing: [98, 99]}
      vehicle_count: [VE_TOTAL, VE_FORMS]
      non_motorist_count: PEDS
      region: {from: REGION, codes: {1: Northeast, 2: Midwest, 3: South, 4: West}}
      is_rural: {from: URBANICITY, codes: {1: false, 2: true}}
      is_interstate: {from: INT_HWY, codes: {0: false, 1: true}, missing: [9]}
      is_work_zone: {from: WRK_ZONE, codes: {0: false, "1-4": true}, missing: [8, 9]}
      is_alcohol_involved: {from: ALCOHOL, codes: {1: true, 2: false}, missing: [8, 9]}
      is_intersection: {from: RELJCT2, codes: {"2, 3": true, "1, 4-8, 16-20": false}, missing: [98, 99]}
      is_ramp: {from: RELJCT2, codes: {"5, 20": true, "1-4, 6-8, 16-19": false}, missing: [98, 99]}
      first_harmful_event:
        from: HARM_EV
        missing: [98, 99]
        codes: &harmful_events
          1: rollover
          8: pedestrian
          9: pedalcyclist
          11: animal
          12: vehicle in transport
          14: parked vehicle
          24: guardrail face
          54: object from another vehicle
          55: vehicle outside trafficway
          "17, 19-21, 23, 25, 26, 30-35, 38-43, 46, 48, 50, 52, 53, 57-59, 93": fixed object
          "2-7, 10, 15, 16, 18, 44, 45, 49, 51, 72-74, 91": other
      collision_type:
        from: MAN_COLL
        missing: [98, 99]
        codes: {0: not with a vehicle in transport, 1: front to rear, 2: front to front, 6: angle,
          7: sideswipe same direction, 8: sideswipe opposite direction, 9: rear to side, 10: rear to rear, 11: other}
      light:
        from: LGT_COND
        missing: [8, 9]
        codes: {1: daylight, 2: dark not lighted, 3: dark lighted, 4: dawn, 5: dusk, 6: dark unknown lighting, 7: other}
      weather:
        from: WEATHER
        missing: [98, 99]
        codes: {1: clear, 2: rain, 3: sleet or hail, 4: snow, 5: fog or smoke, 6: crosswind, 7: blowing sand,
          8: other, 10: cloudy, 11: blowing snow, 12: freezing rain}
      sample_weight: WEIGHT
      sampling_stratum: {from: PSUSTRAT, type: id, outcome: true}
      sampling_unit: {from: [PSU_VAR, PSU], type: id, outcome: true}
      sampling_class: {from: STRATUM, type: id, outcome: true}

  vehicles:
    named: [vehicle, vehicles, "vehicle[ _-]*[0-9)]"]
    parent: crashes
    required: [crash_id, vehicle_number, body_type, occupant_count]
    columns:
      crash_id: CASENUM
      vehicle_number: VEH_NO
      body_type_code: {from: BODY_TYP, type: int, missing: [98, 99]}
      body_type:
        from: BODY_TYP
        missing: [98, 99]
        codes:
          "1-13, 17": car
          "14-16, 19": utility vehicle
          "20-29": van
          "30-39": pickup
          "40-49": other light vehicle
          "50-59": bus
          60: step van
          "61-64": single-unit truck
          66: truck tractor
          67: heavy pickup
          "71, 72, 78": other large truck
          79: truck of unknown size
          "65, 73": motor home
          "80-89": motorcycle
          "90-97": other
      is_large_truck: {sql: "body_type_code IN (60, 61, 62, 63, 64, 66, 67, 71, 72, 78, 79)"}
      model_year: {from: MOD_YEAR, missing: [9998, 9999]}
      # GVWR gave way to the VIN's GVWR_FROM in 2020.
      _reported_weight:
        from: GVWR
        missing: [8, 9]
        codes: {"0, 1": "up to 10,000 lb", 2: "10,001-26,000 lb", 3: "over 26,000 lb"}
      _vin_weight:
        from: GVWR_FROM
        missing: [98, 99]
        codes: {"11, 12": "up to 10,000 lb", "13-16": "10,001-26,000 lb", "17, 18": "over 26,000 lb"}
      weight_class: {sql: "coalesce(_vin_weight, _reported_weight)"}
      cargo_body:
        from: CARGO_BT
        missing: [99]
        codes: {0: not applicable, 1: van or box, 2: tank, 3: flatbed, 4: dump, 5: mixer, 6: auto transporter,
          7: refuse, 8: grain or gravel, 9: pole, 10: log, 11: intermodal, 12: towing a vehicle, 22: bus,
          96: no cargo body, 97: other, 98: unknown type}
      has_trailer: {from: TOW_VEH, codes: {0: false, "1-7": true}, missing: [9]}
      is_hazmat: {from: HAZ_INV, codes: {1: false, 2: true}}
      # Until 2012 the only code for yes was 1.
      is_speeding: {from: SPEEDREL, codes: {0: false, "1-5": true}, missing: [8, 9]}
      is_driver_drinking: {from: [VEH_ALCH], codes: {1: true, 2: false}, missing: [8, 9]}
      is_rollover: {from: ROLLOVER, codes: {0: false, "1-3, 9": true}, missing: [8]}
      is_hit_and_run: {from: HIT_RUN, codes: {0: false, 1: true}, missing: [8, 9]}
      has_fire: {from: FIRE_EXP, codes: {0: false, 1: true}}
      occupant_count: {from: NUMOCCS, missing: [99]}
      travel_speed_mph: {from: TRAV_SP, missing: [997, 998, 999]}
      # 0 means no statutory limit, or not a trafficway.
      speed_limit_mph: {from: VSPD_LIM, missing: [0, 98, 99]}
      lanes: {from: VNUM_LAN, missing: [0, 8, 9]}
      trafficway:
        from: VTRAFWAY
        missing: [8, 9]
        codes: {0: non-trafficway, 1: two-way undivided, 2: divided with unprotected median, 3: divided with barrier,
          4: one-way, 5: undivided with left-turn lane, 6: ramp, 7: divided with unknown median}
      alignment:
        from: VALIGN
        missing: [8, 9]
        codes: {0: non-trafficway, 1: straight, 2: curve right, 3: curve left, 4: curve of unknown direction}
      grade:
        from: VPROFILE
        missing: [8, 9]
        codes: {0: non-trafficway, 1: level, 2: grade of unknown slope, 3: hillcrest, 4: sag, 5: uphill, 6: downhill}
      surface:
        from: VSURCOND
        missing: [98, 99]
        codes: {0: non-trafficway, 1: dry, 2: wet, 3: snow, 4: ice, 5: sand, 6: water, 7: oil, 8: other,
          10: slush, 11: mud or gravel}
      traffic_control:
        from: VTRAFCON
        missing: [97, 99]
        codes: {0: none, "1-3": signal, "4, 7-9": other signal, 20: stop sign, 21: yield sign, 23: school zone sign,
          "28, 29": regulatory sign, 40: warning sign, 50: person, 65: railway crossing, 98: other}
      pre_crash_movement:
        from: P_CRASH1
        missing: [99]
        codes: {0: no driver, 1: going straight, 2: decelerating, 3: accelerating, 4: starting, 5: stopped,
          6: passing, 7: disabled in lane, 8: leaving parking, 9: entering parking, 10: turning right,
          11: turning left, 12: U-turn, 13: backing, 14: negotiating a curve, 15: changing lanes, 16: merging,
          17: avoidance, 98: other}
      most_harmful_event: {from: M_HARM, codes: *harmful_events, missing: [98, 99]}
      vehicle_severity: {from: MAX_VSEV, codes: *kabco, missing: [5, 6, 8, 9], outcome: true}
      vehicle_injured_count: {from: NUM_INJV, missing: [98, 99], outcome: true}
      # MCARR_I1 names the issuing authority, and 57 is the US DOT.
      _carrier_authority: {from: MCARR_I1, type: int}
      _carrier_id: {from: MCARR_I2, digits: 0, missing: [777777777, 888888888, 999999999]}
      dot_number: {sql: "if(_carrier_authority = 57, _carrier_id, NULL)"}
      vin: {from: VIN, personal: true}
      driver_zip: {from: DR_ZIP, personal: true}

  persons:
    named: ["person", "person[ _-]*[0-9)]"]
    parent: crashes
    required: [crash_id, vehicle_number, person_number, person_type, severity]
    columns:
      crash_id: CASENUM
      vehicle_number: VEH_NO
      person_number: PER_NO
      severity: {from: INJ_SEV, codes: *kabco, missing: [5, 6, 9]}
      person_type:
        from: PER_TYP
        codes: {1: driver, 2: passenger, 3: in parked vehicle, 4: in non-motor vehicle, 5: pedestrian, 6: bicyclist,
          7: other cyclist, "8, 11-13": on personal conveyance, 9: other occupant, 10: in building, 19: other non-motorist}
      age_years: {from: AGE, missing: [998, 999]}
      sex: {from: SEX, codes: {1: male, 2: female, 3: other}, missing: [8, 9]}
      is_drinking: {from: DRINKING, codes: {0: false, 1: true}, missing: [8, 9]}
      is_drugged: {from: DRUGS, codes: {0: false, 1: true}, missing: [8, 9]}
      # Helmets had codes of REST_USE until 2018, and have had HELM_USE since.
      is_belted:
        from: REST_USE
        codes: {"1-4, 6, 8, 10-12": true, "7, 20": false}
        missing: [0, 5, 16, 17, 19, 29, "96-99"]
      _helmet_as_restraint:
        from: REST_USE
        codes: {"5, 16, 19": true, 17: false}
        missing: ["0-4, 6-8, 10-12, 20, 29, 96-99"]
      _helmet: {from: HELM_USE, codes: {"5, 16, 19": true, 17: false}, missing: [20, 96, 98, 99]}
      is_helmeted: {sql: "coalesce(_helmet, _helmet_as_restraint)"}
      airbag:
        from: AIR_BAG
        codes: {"1-3, 7-9": deployed, "20, 28": not deployed}
        missing: [0, "97-99"]
      is_ejected: {from: EJECTION, codes: {0: false, "1-3": true}, missing: ["7-9"]}
      striking_vehicle_number: {from: STR_VEH, type: int, missing: [0, 999]}
      non_motorist_location:
        from: LOCATION
        missing: [0, 98, 99]
        codes: {1: crosswalk at intersection, "2, 3, 9": elsewhere at intersection, 10: crosswalk between intersections,
          "11, 13": roadway between intersections, 14: parking lane, 16: bicycle lane, 20: shoulder, 21: sidewalk,
          22: median, 23: driveway, 24: shared path, 25: non-trafficway, 28: other}
      is_transported: {from: HOSPITAL, codes: {0: false, "1-6": true}, missing: [8, 9], outcome: true}
      is_alcohol_tested: {from: ALC_STATUS, codes: {"0, 1": false, 2: true}, missing: [8, 9], outcome: true}
