# Each person's injury in a Kentucky State Police download, and what-if analysis.
# The public download has no narratives or roadway values. With a Narrative.csv beside its files the
# text models run too, and with a kentucky_his source and `locate: {}` so do the speed-limit scenarios.
title: Injuries in Kentucky work zones
sources:
  - format: ksp
    files: "kentucky_workzones/**/*"

# Only 923 people were hurt, so the uninjured join them as a fifth class.
injury_severity:
  include_uninjured: true

# The belt and helmet codes are inferred. Check them against KSP's code sheet before acting on these.
what_if:
  by: [collision_type, vehicle_type]

report:
