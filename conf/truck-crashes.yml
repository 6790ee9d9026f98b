# Severe injuries in large-truck crashes, with the paper's trucks, 22 features and groupings.
# To drop crashes with an unknown value, as the paper does: --set cluster_boost.drop_unknown=true
title: Large-truck crash scenarios
sources:
  - format: crss
    # A folder for each year of CRSS or GES, such as crss_2020 or ges_2013.
    files: "[cg][re]s*[0-9]/**/*"

cluster_boost:
  rows:
    table: vehicles
    join: crashes
    filters:
      large truck: is_large_truck
      not a light truck: weight_class IS DISTINCT FROM 'up to 10,000 lb'
      known severity: severity IS NOT NULL
    one_per: crash_id
    order_by: vehicle_number
    # Rare levels are grouped, and unknown values stay unknown.
    derive:
      cargo_body: >-
        if(cargo_body NOT IN ('van or box', 'flatbed', 'dump', 'tank', 'no cargo body', 'unknown type'),
          'other', cargo_body)
      alignment: if(alignment NOT IN ('straight', 'curve left', 'curve right'), 'other', alignment)
      grade: if(grade IN ('hillcrest', 'sag'), 'other', grade)
      traffic_control: if(traffic_control NOT IN ('none', 'signal', 'stop sign'), 'other', traffic_control)
      pre_crash_movement: >-
        if(pre_crash_movement NOT IN ('going straight', 'turning left', 'negotiating a curve', 'stopped',
          'changing lanes', 'turning right', 'backing', 'decelerating', 'passing'), 'other', pre_crash_movement)
      collision_type: if(collision_type IN ('rear to side', 'rear to rear'), 'other', collision_type)
      most_harmful_event: >-
        if(most_harmful_event IN ('object from another vehicle', 'vehicle outside trafficway'),
          'other vehicle or its load', most_harmful_event)
      # A car park has no limit. That is no unknown value, and the paper keeps such crashes.
      speed_limit_mph: coalesce(speed_limit_mph, if(trafficway = 'non-trafficway', 0, NULL))
      is_weekend: day_of_week IN ('Saturday', 'Sunday')
      time_of_day: >-
        CASE WHEN hour <= 5 THEN 'early morning' WHEN hour <= 10 THEN 'morning peak'
          WHEN hour <= 16 THEN 'midday' WHEN hour <= 19 THEN 'evening peak' WHEN hour <= 23 THEN 'night' END
      surface: if(surface NOT IN ('dry', 'wet'), 'other', surface)
      light: if(light NOT IN ('daylight', 'dark not lighted', 'dark lighted'), 'other', light)
      weather: if(weather NOT IN ('clear', 'cloudy', 'rain', 'snow'), 'other', weather)
  outcome: severity IN ('K', 'A')
  features:
    # The truck
    - cargo_body
    - weight_class
    - has_trailer
    - is_hazmat
    - is_speeding
    - vehicle_count
    - occupant_count
    # The road
    - trafficway
    - alignment
    - grade
    - traffic_control
    - speed_limit_mph
    - is_interstate
    - is_rural
    # The crash
    - pre_crash_movement
    - collision_type
    - most_harmful_event
    # Time and conditions
    - is_weekend
    - time_of_day
    - surface
    - light
    - weather
  drop_unknown: false
  # The paper's figures are unweighted. For national estimates, add `weight: sample_weight`.

report:
