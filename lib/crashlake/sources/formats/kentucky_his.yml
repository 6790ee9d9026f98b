# Kentucky's Highway Information System: attribute layers and the AllRds centrelines.
# The attribute layers' field names are second-hand. Add other layers under the source's `tables`.
date_order: month_first
crs: EPSG:3089
tables:
  speed:
    into: road_layers
    named: ["*speed*"]
    columns:
      <<: &place
        route_id: RT_UNIQUE
        begin_milepoint: [BASE_BMP, BEGIN_MP, LEADING_MP]
        end_milepoint: [BASE_EMP, END_MP, TRAILING_MP]
      speed_limit_mph: {from: SPEEDLIM, missing: [0]}
  lanes:
    into: road_layers
    named: ["*lanes*"]
    columns:
      <<: *place
      lanes: {from: LANES, missing: [0], cardinal: true}
  traffic:
    into: road_layers
    named: ["*traffic*"]
    columns:
      <<: *place
      aadt: {from: LASTCNT, cardinal: true}
  curves:
    into: road_layers
    named: ["*curve*"]
    required: [route_id, begin_milepoint, end_milepoint, curve_deg]
    columns:
      <<: *place
      curve_deg: CURVEDEG
      curve_class: CURVECLS
  grades:
    into: road_layers
    named: ["*grade*"]
    required: [route_id, begin_milepoint, end_milepoint, grade_pct]
    columns:
      <<: *place
      grade_pct: GRADEPER
      grade_class: GRADECLS
  functional_class:
    into: road_layers
    named: ["*functional*"]
    required: [route_id, begin_milepoint, end_milepoint, functional_class]
    columns:
      <<: *place
      functional_class:
        from: FC
        cardinal: true
        codes: {1: interstate, 2: other freeway, 3: other principal arterial, 4: minor arterial,
          5: major collector, 6: minor collector, 7: local}
      is_rural:
        from: URBAN_TYPE
        cardinal: true
        codes: {RURAL: true, SMALL URBAN: false, URBAN: false, URBANIZED: false}
  centrelines:
    into: road_layers
    named: ["*allrds*"]
    required: [route_id, begin_milepoint, end_milepoint, road_name]
    columns:
      <<: *place
      road_name: RD_NAME
      road_system: ROUTE_TYPE
