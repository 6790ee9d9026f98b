# Injury severity from records and narratives, and what-if analysis, on NHTSA's CISS.
# Each year of CISS has a folder with its CRASH, GV, OCC and EJECT files.
title: Occupant injuries in CISS
sources:
  - format: ciss
    files: "ciss/**/*"

# All ten models, on every column that does not give away the outcome.
injury_severity: {}

# CISS oversamples severe crashes, so this model is weighted and its counts are national.
# It has no riders, rural roads or speeding, and those three scenarios are reported as not expressible.
what_if:
  by: trafficway
  scenarios:
    - published
    - name: half_buckle_up
      description: Half of the unbelted buckle up
      combine: seat_belts
      compliance: 0.5
    - name: two_lane_45
      description: Undivided two-lane roads have a limit of 45 mph
      when: trafficway = 'two-way undivided' AND lanes = 2 AND speed_limit_mph > 45
      set: {speed_limit_mph: 45}
    - name: sober_and_belted
      description: No driver has been drinking, and everyone wears a seat belt
      combine: [no_alcohol, seat_belts]

report:
