# Kinds of roadside inspection, and what goes with an out-of-service order in each.
# It reads the inspection and census files of FMCSA's SMS input; the demo's data folder has both.
title: Inspection scenarios
sources:
  - format: fmcsa_sms
    files: ["fmcsa*/*Inspection*", "fmcsa*/*Census*"]

cluster_boost:
  rows:
    table: inspections
    join: carriers
    derive:
      month: month(inspection_date)
      is_weekend: dayofweek(inspection_date) IN (1, 7)
      # Fleets run from one truck to many thousands, so raw sizes would give clusters of outliers.
      fleet_size: >-
        CASE WHEN power_units > 500 THEN 'over 500' WHEN power_units > 50 THEN '51-500'
          WHEN power_units > 5 THEN '6-50' WHEN power_units > 1 THEN '2-5' WHEN power_units = 1 THEN '1' END
      mileage_per_unit_mi: >-
        CASE WHEN mileage_mi > 0 AND power_units > 0 THEN least(round(mileage_mi / power_units, -4), 200000) END
  outcome: oos_count > 0
  features:
    [level, state, unit_type, is_hazmat, month, is_weekend, fleet_size, mileage_per_unit_mi, operation, is_passenger]
  categorical: [level, month]
  cluster_features: [level, unit_type, is_hazmat, fleet_size, mileage_per_unit_mi, operation, is_passenger]
  # One carrier's inspections are alike, so they stay on one side of the split.
  split_by: dot_number
  # With millions of rows, large steps cost little accuracy and save many passes.
  booster: {learning_rate: 0.4, max_depth: 5, max_trees: 60, patience: 5}

report:
