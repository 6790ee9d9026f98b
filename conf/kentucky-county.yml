# One Kentucky county: police crashes placed on KYTC's centrelines, a third of them by coordinates.
title: Crashes in Montgomery County, Kentucky
sources:
  - format: ksp
    files: "kentucky_montgomery/*.csv"
  - format: kentucky_his
    files: "kentucky_montgomery/*.geojson"

locate: {}

screen_network:
  # The centrelines have no traffic counts, so a road is compared with others of its system.
  aadt: null
  road_class: road_system

report:
