# NHTSA's Fatality Analysis Reporting System, 2011 on. It shares most columns and codes with CRSS.
# ST_CASE starts again each year, so the id is the year and the case. Vehicle and person files have
# no year of their own: it is taken from their path, as in FARS2020NationalCSV.zip.
extends: crss
tables:
  crashes:
    required: [_case, year, killed_count]
    columns:
      _case: {from: ST_CASE, type: int}
      crash_id: {sql: "concat(year, '-', _case)"}
      _day: {from: DAY, missing: [99]}
      crash_date: {sql: "try_cast(concat_ws('-', year, coalesce(month, 0), coalesce(_day, 0)) AS date)"}
      severity: {sql: "'K'"}
      killed_count: FATALS
      state_code: {from: STATE, type: id, digits: 2}
      county_code: {from: COUNTY, type: id, digits: 3, missing: [0, "997-999"]}
      road_name: TWAY_ID
      latitude: {from: LATITUDE, missing: [77.7777, 88.8888, 99.9999]}
      longitude: {from: LONGITUD, missing: [777.7777, 888.8888, 999.9999]}
      # The reverse of CRSS's URBANICITY.
      is_rural: {from: RUR_URB, codes: {1: true, 2: false}, missing: [6, 8, 9]}
      is_interstate: {from: FUNC_SYS, codes: {1: true, "2-7": false}, missing: [96, 98, 99]}
      injured_count: null
      region: null
      is_alcohol_involved: null
      sample_weight: null
      sampling_stratum: null
      sampling_unit: null
      sampling_class: null
  vehicles:
    required: [_case, vehicle_number, body_type, occupant_count]
    columns:
      _case: {from: ST_CASE, type: int}
      crash_id: &id_from_path
        sql: >-
          concat(nullif(regexp_extract(source_file, '.*(?<![0-9])((19|20)[0-9]{2})(?![0-9])'), ''), '-', _case)
      is_driver_drinking: {from: DR_DRINK, codes: {0: false, 1: true, 2: null}}
      vehicle_killed_count: {from: DEATHS, outcome: true}
      vehicle_severity: null
      vehicle_injured_count: null
  persons:
    required: [_case, vehicle_number, person_number, person_type, severity]
    columns:
      _case: {from: ST_CASE, type: int}
      crash_id: *id_from_path
      is_trapped: {from: EXTRICAT, codes: {0: false, 1: true}, missing: [9]}
