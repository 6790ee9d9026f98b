# Severe injury of pedestrians in NHTSA's CRSS, by kernel density, single index and logit.
# Each folder or zip whose name starts with crss holds accident, vehicle or person files.
title: Pedestrian injury severity

sources:
  - format: crss
    files: "crss*"

kernel_severity:
  # Every pedestrian. Age is the continuous feature.
  - rows:
      table: persons
      join: crashes
      derive: &derived
        is_dark: light LIKE 'dark%'
        is_clear: weather IN ('clear', 'cloudy')
      filters:
        pedestrians: person_type = 'pedestrian'
    features: [age_years, sex, is_drinking, is_drugged, is_dark, is_clear, is_rural, is_intersection]
    weight: sample_weight

  # Those whose striking vehicle is in the vehicle files, which adds the speed limit and the grade.
  - name: speed
    rows:
      table: persons
      join: [crashes, {table: vehicles, by: {vehicle_number: striking_vehicle_number}}]
      derive:
        <<: *derived
        is_on_grade: grade NOT IN ('level', 'non-trafficway')
      filters:
        pedestrians: person_type = 'pedestrian'
        speed limit known: speed_limit_mph IS NOT NULL
    features: [speed_limit_mph, age_years, sex, is_drinking, is_dark, is_on_grade]
    weight: sample_weight
    index_bandwidth_floor: 1

report:
