# The Kentucky State Police download: Incident, Vehicle, Person, UnitFactor, PersonAirBag,
# IncidentTrafficControl and PersonPropertyDamage, with narratives if you have them.
# The code lists are read from the data and the report form; KSP's own code sheet was not available.
date_order: month_first
tables:
  crashes:
    named: [incident, incidents, "incident[ _-]*[0-9)]"]
    required: [crash_id, crash_date, county, _roadway_number, milepoint]
    columns:
      crash_id: IncidentID
      crash_date: CollisionDate
      hour: {from: CollisionTime, type: clock, missing: [9999]}
      county: County
      # KYTC's numbers follow the FIPS order, in which Mc comes before Ma.
      _county_number:
        from: County
        codes: {Adair: 1, Allen: 2, Anderson: 3, Ballard: 4, Barren: 5, Bath: 6, Bell: 7, Boone: 8,
          Bourbon: 9, Boyd: 10, Boyle: 11, Bracken: 12, Breathitt: 13, Breckinridge: 14, Bullitt: 15,
          Butler: 16, Caldwell: 17, Calloway: 18, Campbell: 19, Carlisle: 20, Carroll: 21, Carter: 22,
          Casey: 23, Christian: 24, Clark: 25, Clay: 26, Clinton: 27, Crittenden: 28, Cumberland: 29,
          Daviess: 30, Edmonson: 31, Elliott: 32, Estill: 33, Fayette: 34, Fleming: 35, Floyd: 36,
          Franklin: 37, Fulton: 38, Gallatin: 39, Garrard: 40, Grant: 41, Graves: 42, Grayson: 43,
          Green: 44, Greenup: 45, Hancock: 46, Hardin: 47, Harlan: 48, Harrison: 49, Hart: 50,
          Henderson: 51, Henry: 52, Hickman: 53, Hopkins: 54, Jackson: 55, Jefferson: 56, Jessamine: 57,
          Johnson: 58, Kenton: 59, Knott: 60, Knox: 61, Larue: 62, Laurel: 63, Lawrence: 64, Lee: 65,
          Leslie: 66, Letcher: 67, Lewis: 68, Lincoln: 69, Livingston: 70, Logan: 71, Lyon: 72,
          McCracken: 73, McCreary: 74, McLean: 75, Madison: 76, Magoffin: 77, Marion: 78, Marshall: 79,
          Martin: 80, Mason: 81, Meade: 82, Menifee: 83, Mercer: 84, Metcalfe: 85, Monroe: 86,
          Montgomery: 87, Morgan: 88, Muhlenberg: 89, Nelson: 90, Nicholas: 91, Ohio: 92, Oldham: 93,
          Owen: 94, Owsley: 95, Pendleton: 96, Perry: 97, Pike: 98, Powell: 99, Pulaski: 100,
          Robertson: 101, Rockcastle: 102, Rowan: 103, Russell: 104, Scott: 105, Shelby: 106, Simpson: 107,
          Spencer: 108, Taylor: 109, Todd: 110, Trigg: 111, Trimble: 112, Union: 113, Warren: 114,
          Washington: 115, Wayne: 116, Webster: 117, Whitley: 118, Wolfe: 119, Woodford: 120}
      _roadway_number: RdwyNumber
      _roadway_parts: {sql: "regexp_replace(upper(_roadway_number), '^([A-Z]+)[ -]*0*([0-9]+) *([A-Z]*)$', '$1,$2,$3')"}
      # The record has no section, so the id is always the mainline's.
      route_id:
        sql: >-
          if(_roadway_parts LIKE '%,%,%',
            concat(lpad(_county_number, 3, '0'), '-', rpad(split_part(_roadway_parts, ',', 1), 2, ' '), '-',
              lpad(split_part(_roadway_parts, ',', 2), 4, '0'), rpad(split_part(_roadway_parts, ',', 3), 2, ' '), '-000'),
            NULL)
      milepoint: Milepoint
      latitude: Latitude
      longitude: Longitude
      _name: RoadwayName
      _name_suffix: StreetSfx
      road_name: {sql: "nullif(concat_ws(' ', _name, _name_suffix), '')"}
      house_number: {from: Street, personal: true}
      officer_badge: {from: OwnerBadge, personal: true}
      directional_analysis: DirAnalysisCode
      _ramp_from: RampFromRdwyId
      _ramp_to: RampToRdwyId
      _crossing_number: IntersectionRdwy
      _crossing_name: IntersectionRdwyName
      is_ramp: {sql: "coalesce(_ramp_from, _ramp_to) IS NOT NULL OR coalesce(directional_analysis ILIKE '%RAMP%', false)"}
      is_intersection: {sql: "coalesce(_crossing_number, _crossing_name) IS NOT NULL"}
      is_road_departure: {sql: "upper(directional_analysis) RLIKE 'RAN OFF|WITH FIXED OBJECT|MEDIAN CROSS-OVER'"}
      collision_type: {from: MannerofCollision, missing: [UNKNOWN]}
      road_character: {from: RdwyCharacter, missing: [UNKNOWN]}
      surface: {from: RdwyConditionCode, missing: [UNKNOWN]}
      light: {from: LightCondition, missing: [UNKNOWN]}
      weather: {from: Weather, missing: [UNKNOWN]}
      unit_count: UnitsInvolved
      vehicle_count: MotorVehiclesInvolved
      is_hit_and_run: HitandRun
      is_secondary: IsSecondaryCollision
      killed_count: NumberKilled
      injured_count: NumberInjured
      # Only extracts that someone has already merged have this column.
      _kabco: {from: KABCO, outcome: true, missing: [U], codes: {K: K, A: A, B: B, C: C, O: O}}
    derive_after_joins:
      severity: >-
        coalesce(_kabco, substr('KABCO', _worst_injury, 1),
          CASE WHEN killed_count > 0 THEN 'K' WHEN killed_count = 0 AND injured_count = 0 THEN 'O' END)
      has_property_damage: coalesce(_has_property_damage, false)

  vehicles:
    named: ["vehicle*"]
    parent: crashes
    required: [crash_id, vehicle_number, vehicle_type]
    columns:
      crash_id: IncidentID
      vehicle_number: UnitNumber
      vehicle_type: {from: UnitType, missing: [UNKNOWN]}
      body_style: VehicleType
      make: MakeDescription
      is_commercial: IsCommercialVeh
      is_insured: VehicleIsInsured
      has_fire: HasFire
      first_event_code: {from: EventCollWithFirstCde, type: id, digits: 2}
      second_event_code: {from: EventCollWithSecondCde, type: id, digits: 2}
      pre_crash_action_code: {from: PreCollActionCde, type: id, digits: 2}
      underride_code: {from: UnderOverrideCde, type: id, digits: 2}

  persons:
    named: [person, persons, "person[ _-]*[0-9)]"]
    parent: crashes
    inherits: [vehicles, crashes]
    key: [crash_id, person_number]
    required: [crash_id, person_number, vehicle_number, person_type, _injury]
    columns:
      crash_id: IncidentID
      vehicle_number: UnitNumber
      person_number: PersonNo
      person_type:
        from: PersonTypeCde
        codes: {1: driver, 2: passenger, 3: pedestrian, 4: animal rider, 5: bicyclist, 6: train engineer,
          7: witness, 8: owner, 9: property owner}
      is_involved: {sql: "coalesce(person_type NOT IN ('witness', 'owner', 'property owner'), true)"}
      _injury: {from: InjurySeverityCde, outcome: true, codes: {1: K, 2: A, 3: B, 4: C, 5: O}}
      severity: {sql: "if(is_involved, _injury, NULL)"}
      age_years: AgeAtIncident
      sex: {from: Gender, codes: {MALE: male, FEMALE: female, M: male, F: female}, missing: [U]}
      seat_code: {from: PosInVehicleCde, type: id, digits: 2, missing: [99]}
      # The least certain list: change it in the study if you have KSP's code sheet.
      restraint_code: {from: RestraintUseCde, type: id, digits: 2}
      is_belted: {from: RestraintUseCde, codes: {1: true, 2: false}, missing: ["3-12"]}
      # 06 and 07 are the riders' codes. That 06 means a helmet is inferred from its milder injuries.
      is_helmeted: {from: RestraintUseCde, codes: {6: true, 7: false}, missing: ["1-5", "8-12"]}
      is_trapped: {from: TrappedCde, codes: {1: false, "2, 3": true}}
      ejection: {from: EjectionCde, codes: {1: not ejected, 2: partly ejected, 3: wholly ejected}}
      is_ejected: {from: EjectionCde, codes: {1: false, "2, 3": true}}
      is_drinking: SuspectedOfDrinking
      has_licence: HasOpLicense
      is_transported: {from: WasTransported, outcome: true}
      injury_location_code: {from: InjuryLocationCde, type: id, digits: 2, outcome: true}
      is_test_offered: {from: TestOffered, outcome: true}
      death_date: {from: DeathDte, outcome: true, personal: true}
      test_results: {from: TestResults, outcome: true, personal: true}
    parent_summaries:
      _worst_injury: "min(nullif(instr('KABCO', severity), 0))"

  unit_factors:
    named: ["unitfactor*"]
    parent: vehicles
    stored: false
    key: [crash_id, vehicle_number, kind, code]
    columns:
      crash_id: IncidentId
      vehicle_number: UnitNumber
      kind:
        from: Factor_Type
        codes: {HUMAN FACTOR: human, VEHICULAR FACTOR: vehicle, ENVIRON FACTOR: environment, DRIVER DISTRACTED BY: distraction}
      code: {from: Factor, type: int}
    parent_summaries:
      is_driver_drinking: bool_or(kind = 'human' AND code = 1)
      is_driver_impaired: bool_or(kind = 'human' AND code IN (1, 5, 9, 10, 15, 16, 21))
      is_driver_distracted: bool_or(kind = 'human' AND code IN (2, 4, 14))
      is_speeding: bool_or(kind = 'human' AND code IN (7, 22))
      is_out_of_control: bool_or(kind = 'human' AND code IN (18, 19))
      is_failing_to_yield: bool_or(kind = 'human' AND code IN (3, 8))
      is_following_too_close: bool_or(kind = 'human' AND code = 11)
      has_vehicle_defect: bool_or(kind = 'vehicle' AND code != 99)
      has_environment_factor: bool_or(kind = 'environment' AND code NOT IN (2, 99))
      is_work_zone: bool_or(kind = 'environment' AND code = 2)

  air_bags:
    named: ["personairbag*"]
    parent: persons
    stored: false
    key: [crash_id, person_number, number]
    columns:
      crash_id: IncidentId
      person_number: PersonNo
      number: {from: AirBagNo, type: int}
      state: AirBag
    parent_summaries:
      airbag: >-
        CASE WHEN bool_or(state ILIKE 'DEPLOYED%') THEN 'deployed'
          WHEN bool_or(state ILIKE 'INSTALLED%') THEN 'not deployed'
          WHEN bool_or(state ILIKE 'NOT INSTALLED') THEN 'not installed' END

  traffic_controls:
    named: ["incidenttrafficcontrol*"]
    parent: crashes
    stored: false
    key: [crash_id, number]
    columns:
      crash_id: IncidentId
      number: {from: TrafficControlNo, type: int}
      control: TrafficControl
    parent_summaries:
      has_signal: bool_or(control ILIKE 'STOP & GO SIGNAL')
      has_stop_sign: bool_or(control ILIKE 'STOP SIGN')
      has_median: bool_or(control ILIKE 'MEDIAN')
      has_centre_line: bool_or(control ILIKE 'CENTER LINE')
      has_flagger: bool_or(control ILIKE 'OFFICER OR FLAGMAN')
      has_warning_sign: bool_or(upper(control) IN ('WARNING SIGNS', 'CURVE SIGN', 'ADVISORY SPEED SIGN'))

  property_damage:
    named: ["personpropertydamage*"]
    parent: crashes
    stored: false
    key: [crash_id, person_number, number]
    columns:
      crash_id: IncidentId
      person_number: PersonNo
      number: {from: PropertyDamageNo, type: int}
      owner: PropDamageType
    parent_summaries:
      _has_property_damage: count(*) > 0

  narratives:
    named: ["*narrative*"]
    parent: crashes
    stored: false
    key: [crash_id]
    columns:
      crash_id: IncidentID
      narrative: [Narrative, NarrativeText, CollisionNarrative]
    parent_summaries:
      narrative: max(narrative)
