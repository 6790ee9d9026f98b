# FMCSA's MCMIS files: Company Census, Vehicle Inspection, Vehicle Inspections and Violations, and Crash.
# Its inspection ids are not those of the SMS files, so the two formats do not mix in one table.
date_order: month_first
tables:
  carriers:
    named: ["*census*"]
    required: [dot_number, power_units, mileage_mi]
    columns:
      dot_number: DOT_NUMBER
      power_units: [POWER_UNITS, TOT_PWR]
      drivers: [TOTAL_DRIVERS, TOT_DRS]
      mileage_mi: [MCS150_MILEAGE, MLG150]
      mileage_year: MCS150_MILEAGE_YEAR
      recent_mileage_mi: [MCS151_MILEAGE, MLG151]
      is_hazmat: HM_Ind
      is_active: {from: STATUS_CODE, codes: {A: true, I: false, P: false}}
      operation: {from: CARRIER_OPERATION, codes: {A: interstate, B: intrastate hazmat, C: intrastate}}
      state: PHY_STATE
      added_date: ADD_DATE
      _passengers: CRGO_PASSENGERS
      is_passenger: {sql: "coalesce(upper(_passengers) IN ('X', 'Y', 'TRUE'), false)"}
      _owned_tractor_count: OWNTRACT
      _term_tractor_count: TRMTRACT
      _trip_tractor_count: TRPTRACT
      _owned_coach_count: OWNCOACH
      _term_coach_count: TRMCOACH
      _trip_coach_count: TRPCOACH
      combination_units:
        sql: >-
          aggregate(
            array(_owned_tractor_count, _term_tractor_count, _trip_tractor_count,
              _owned_coach_count, _term_coach_count, _trip_coach_count),
            0L, (total, units) -> total + coalesce(units, 0))
      legal_name: {from: LEGAL_NAME, personal: true}
      street: {from: PHY_STREET, personal: true}
      city: {from: PHY_CITY, personal: true}
      phone: {from: PHONE, personal: true}
      email: {from: EMAIL_ADDRESS, personal: true}

  inspections:
    named: ["*inspection_file*", "*inspection file*", inspection, inspections]
    refers_to: carriers
    version: _changed
    required: [inspection_id, dot_number, inspection_date, level]
    columns:
      inspection_id: INSPECTION_ID
      _changed: CHANGE_DATE
      dot_number: DOT_NUMBER
      inspection_date: INSP_DATE
      level: INSP_LEVEL_ID
      state: REPORT_STATE
      is_hazmat: {from: HAZMAT_PLACARD_REQ, missing: [U]}
      is_post_crash: {from: POST_ACC_IND, missing: [U]}
      is_traffic_enforcement: {from: TRAFFIC_ENF, missing: [U]}
      hour: {from: INSP_START_TIME, type: clock, missing: [9999]}
      facility: {from: INSP_FACILITY, codes: {F: fixed site, R: roadside}}
      oos_count: {from: OOS_TOTAL, outcome: true}
      driver_oos_count: {from: DRIVER_OOS_TOTAL, outcome: true}
      vehicle_oos_count: {from: VEHICLE_OOS_TOTAL, outcome: true}
      carrier_name: {from: INSP_CARRIER_NAME, personal: true}
      shipper_name: {from: SHIPPER_NAME, personal: true}

  violations:
    named: ["*violation*"]
    parent: inspections
    key: [_violation_id]
    version: _changed
    required: [inspection_id, _violation_id, _part, _section, is_out_of_service]
    columns:
      inspection_id: INSPECTION_ID
      _violation_id: INSP_VIOLATION_ID
      _changed: CHANGE_DATE
      _part: {from: PART_NO, type: id}
      _section: PART_NO_SECTION
      # Only files from 2026 on have the whole code.
      _code: VIOL_CODE
      violation_code: {sql: "upper(translate(coalesce(_code, concat_ws('', _part, _section)), '.-()/_ ', ''))"}
      # Z puts the driver out of service.
      is_out_of_service: {from: OUT_OF_SERVICE_INDICATOR, codes: {Y: true, Z: true, N: false}, missing: [U]}
      unit: INSP_VIOL_UNIT
      description: VIOL_DESC
      citation_number: {from: CITATION_NUMBER, personal: true}

  carrier_crashes:
    named: ["*crash*"]
    refers_to: carriers
    key: [_crash_id]
    version: _changed
    required: [_crash_id, dot_number, crash_date, fatalities, injuries, is_tow_away]
    columns:
      _crash_id: CRASH_ID
      _changed: CHANGE_DATE
      report_number: {from: REPORT_NUMBER, type: id}
      report_state: REPORT_STATE
      report_sequence: REPORT_SEQ_NO
      dot_number: DOT_NUMBER
      crash_date: REPORT_DATE
      fatalities: FATALITIES
      injuries: INJURIES
      is_tow_away: {from: TOW_AWAY, missing: [U]}
      is_hazmat_release: {from: HAZMAT_RELEASED, missing: [U]}
      vin: {from: VEHICLE_IDENTIFICATION_NUMBER, personal: true}
      plate: {from: VEHICLE_LICENSE_NUMBER, personal: true}
