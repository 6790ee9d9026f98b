# Washington's state routes, from FHWA's Highway Safety Information System.
title: Washington's state routes
sources:
  - format: hsis
    files: "washington/**/*"

locate:
  base_layers: roads
  # The curve files give only beginnings, so a curve is taken to be this long.
  point_length_mi: 0.05

screen_network:
  road_class: >-
    concat(
      CASE WHEN median_width_ft > 0 THEN 'divided' WHEN lanes > 2 THEN 'multilane' ELSE 'two-lane' END,
      if(speed_limit_mph >= 50, ', 50 mph or more', ', under 50 mph'))
  # About the length of the inventory's own segments, whose median is 0.06.
  segment_mi: 0.05

cluster_boost:
  rows:
    table: located_crashes
    filters:
      known severity: severity IS NOT NULL
  outcome: severity IN ('K', 'A')
  features:
    [collision_type, junction, road_character, surface, light, weather, functional_class, is_rural, is_ramp,
     month, aadt, speed_limit_mph, lanes, median_width_ft, right_shoulder_width_ft, grade_pct]
  categorical: month
  # Scenarios are kinds of place; what happened there is left to the models.
  cluster_features: [junction, functional_class, is_rural, is_ramp, aadt, speed_limit_mph, lanes]

report:
