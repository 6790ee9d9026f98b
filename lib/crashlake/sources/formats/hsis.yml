# FHWA's Highway Safety Information System, Washington: waYYacc, waYYroad, waYYcurv and waYYgrad,
# and WSDOT's route lines. Codes follow the HSIS Guidebook for State Data Files: Washington (2014).
date_order: month_first
tables:
  crashes:
    named: ["*acc"]
    required: [crash_id, route_id, milepoint, year, severity]
    columns:
      crash_id: caseno
      route_id: {from: rd_inv, digits: 3}
      milepoint: milepost
      year: accyr
      month: month
      _day: daymth
      crash_date: {sql: "try_cast(concat_ws('-', year, coalesce(month, 0), coalesce(_day, 0)) AS date)"}
      severity:
        codes: {1: O, "2-4": K, 5: A, 6: B, 7: C}
        missing: [0, 8, 9]
      county:
        missing: [0]
        codes: {1: Adams, 2: Asotin, 3: Benton, 4: Chelan, 5: Clallam, 6: Clark, 7: Columbia, 8: Cowlitz,
          9: Douglas, 10: Ferry, 11: Franklin, 12: Garfield, 13: Grant, 14: Grays Harbor, 15: Island,
          16: Jefferson, 17: King, 18: Kitsap, 19: Kittitas, 20: Klickitat, 21: Lewis, 22: Lincoln, 23: Mason,
          24: Okanogan, 25: Pacific, 26: Pend Oreille, 27: Pierce, 28: San Juan, 29: Skagit, 30: Skamania,
          31: Snohomish, 32: Spokane, 33: Stevens, 34: Thurston, 35: Wahkiakum, 36: Walla Walla, 37: Whatcom,
          38: Whitman, 39: Yakima}
      functional_class:
        from: func_cls
        codes:
          "1, 11, 41, 51": interstate
          "5, 12, 42, 52": other freeway
          "2, 14, 43, 53": other principal arterial
          "6, 16, 44, 54": minor arterial
          "7, 8, 17, 18, 45, 46, 55, 56": collector
          "9, 19, 47, 57": local or unclassified
      is_rural: {from: func_cls, codes: {"1, 2, 5-9, 41-47": true, "11, 12, 14, 16-19, 51-57": false}}
      collision_type:
        from: acctype
        codes:
          "1, 11": head-on
          "2, 3, 12, 13": angle
          "4, 5, 14, 15": sideswipe
          "6, 16": rear-end
          "7, 17": front end, not head-on
          "27-29, 88": other multi-vehicle
          32: animal
          "33-35": object
          "40, 41": train
          50: overturn
          "60-62": left the road
          71: pedestrian
          "72-77": pedalcyclist
          "54, 98, 99": other single-vehicle
      junction:
        from: loc_type
        codes: {1: at intersection, 2: intersection-related, "3, 6, 7": driveway, "4, 5, 8": not related,
          D: not related, A: roundabout, B: roundabout, C: roundabout, E: roundabout, F: traffic circle}
      is_intersection:
        from: loc_type
        codes: {"1, 2, 6": true, A: true, B: true, C: true, E: true, F: true, "3-5, 7, 8": false, D: false}
      # Ramps, collector-distributors and crossroads within an interchange.
      is_ramp: {sql: "upper(route_id) RLIKE '^[0-9]{3}([PQRS][1-9]|C[ID]|LX)'"}
      road_character:
        from: rd_char1
        missing: [9]
        codes: {1: straight and level, 2: straight on grade, 3: straight at hillcrest, 4: straight in sag,
          5: curve and level, 6: curve on grade, 7: curve at hillcrest, 8: curve in sag}
      surface:
        from: rdsurf
        missing: [9]
        codes: {1: dry, 2: wet, 3: snow or slush, 4: ice, 5: sand or mud, 6: oil, 7: standing water, 8: other}
      light:
        missing: [9]
        codes: {1: daylight, 2: dawn, 3: dusk, 4: dark lighted, "5, 6": dark not lighted, 7: other}
      weather:
        missing: [0]
        codes: {1: clear, 2: cloudy, 3: rain, 4: snow, "5, 10": fog or smoke, 6: sleet or hail, 7: crosswind,
          8: blowing sand or snow, 9: other}

  roads:
    into: road_layers
    named: ["*road"]
    required: [route_id, begin_milepoint, end_milepoint, aadt]
    columns:
      route_id: {from: road_inv, digits: 3}
      begin_milepoint: begmp
      end_milepoint: endmp
      # The files hold no date. Their names do, as in wa06road; one that has none is valid at all times.
      _year: &year_in_name
        sql: >-
          coalesce(
            year(try_to_timestamp(regexp_extract(lower(source_file), '(?<![0-9])([0-9]{2})[ _-]?(road|curv|grad)[^/]*$'), 'yy'))
              - if(lower(source_file) RLIKE '[7-9][0-9][ _-]?(road|curv|grad)[^/]*$', 100, 0),
            try_cast(regexp_extract(source_file, '.*(?<![0-9])((19|20)[0-9]{2})(?![0-9])') AS int))
      aadt: aadt
      speed_limit_mph: {from: spd_limt, missing: [0]}
      lanes: {from: no_lanes, missing: [0]}
      lane_width_ft: {from: lanewid, missing: [0]}
      median_width_ft: medwid
      left_shoulder_width_ft: lshldwid
      right_shoulder_width_ft: rshldwid
      pavement:
        from: surf_typ
        codes: &materials {A: asphalt, B: bituminous, G: gravel, P: concrete, S: soil, O: other, C: curb, W: wall}
      median_material: {from: med_type, codes: *materials}
      left_shoulder_material: {from: lshl_typ, codes: *materials}
      right_shoulder_material: {from: rshl_typ, codes: *materials}

  # Straight road has no rows, so a curve does not last until the next one.
  curves:
    into: road_layers
    named: ["*curv"]
    extent: point
    required: [route_id, begin_milepoint, curve_deg]
    columns:
      route_id: {from: curv_inv, digits: 3}
      begin_milepoint: begmp
      end_milepoint: endmp
      _year: *year_in_name
      curve_deg: deg_curv
      curve_direction: {from: dir_curv, codes: {L: left, R: right}}

  grades:
    into: road_layers
    named: ["*grad"]
    extent: until_next
    required: [route_id, begin_milepoint, _percent, _sign]
    columns:
      route_id: {from: grad_inv, digits: 3}
      begin_milepoint: begmp
      end_milepoint: endmp
      _year: *year_in_name
      _percent: {from: pct_grad, type: number}
      _sign: {from: dir_grad, codes: {"+": 1, "-": -1}}
      grade_pct: {sql: "if(_percent = 0, 0D, _sign * _percent)"}

  route_lines:
    into: road_layers
    required: [route_id, _state_route]
    columns:
      route_id: {from: RouteID, digits: 3}
      _state_route: StateRoute
