# Every job, on files that `crashlake demo` simulates in three agencies' layouts. Nothing here is real.
title: A simulated state and its motor carriers
data: data
simulated: true

sources:
  - {format: ksp, files: "kentucky/20*"}
  - {format: kentucky_his, files: kentucky/his}
  # A second agency's crashes take a name, which prefixes their tables.
  - {name: national, format: crss, files: "crss/20*"}
  - {format: fmcsa_sms, files: "fmcsa/*.csv"}

locate:

screen_network:
  road_class: if(lanes > 2, 'multilane', 'two-lane')
  rank_by: excess

cluster_boost:
  rows:
    table: national_vehicles
    join: national_crashes
    filters:
      large truck: is_large_truck
      known severity: severity IS NOT NULL
    one_per: crash_id
    derive:
      is_weekend: day_of_week IN ('Saturday', 'Sunday')
  outcome: severity IN ('K', 'A')
  features:
    [cargo_body, weight_class, has_trailer, is_hazmat, is_speeding, vehicle_count, trafficway, alignment,
     traffic_control, speed_limit_mph, is_interstate, is_rural, pre_crash_movement, collision_type,
     most_harmful_event, is_weekend, surface, light, weather]

injury_severity:
  trees: 50

what_if:

kernel_severity:
  rows:
    table: national_persons
    join: [national_crashes, {table: national_vehicles, by: {vehicle_number: striking_vehicle_number}}]
    derive:
      is_dark: light LIKE 'dark%'
      is_on_grade: grade NOT IN ('level', 'non-trafficway')
      is_weekend: day_of_week IN ('Saturday', 'Sunday')
    filters:
      pedestrians: person_type = 'pedestrian'
      speed limit known: speed_limit_mph IS NOT NULL
  # The last two are noise, which the kernel should smooth out.
  features: [speed_limit_mph, is_drinking, is_drugged, is_on_grade, is_dark, sex, age_years, is_weekend, month]
  index_bandwidth_floor: 1

carrier_matrix:

carrier_irt:

report:
