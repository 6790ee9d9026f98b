# FMCSA's Safety Measurement System: the four input files, current and old, the SMS output, and
# lists of violation codes. FMCSA's downloads have no fixed names, so most are known by their headers.
date_order: month_first
tables:
  carriers:
    named: ["*census*"]
    required: [dot_number, power_units, mileage_mi]
    columns:
      dot_number: DOT_NUMBER
      power_units: NBR_POWER_UNIT
      drivers: DRIVER_TOTAL
      mileage_mi: MCS150_MILEAGE
      mileage_year: MCS150_MILEAGE_YEAR
      recent_mileage_mi: RECENT_MILEAGE
      is_passenger: PC_FLAG
      is_hazmat: HM_FLAG
      operation: {from: CARRIER_OPERATION, codes: {A: interstate, B: intrastate hazmat, C: intrastate}}
      state: PHY_STATE
      added_date: ADD_DATE
      legal_name: {from: LEGAL_NAME, personal: true}
      street: {from: PHY_STREET, personal: true}
      city: {from: PHY_CITY, personal: true}
      phone: {from: TELEPHONE, personal: true}
      email: {from: EMAIL_ADDRESS, personal: true}

  sms_results:
    into: carriers
    adds_columns: true
    named: ["sms_*pass*"]
    columns:
      dot_number: DOT_NUMBER
      inspections: {from: INSP_TOTAL, type: int}
      driver_inspections: {from: DRIVER_INSP_TOTAL, type: int}
      driver_oos_inspections: {from: DRIVER_OOS_INSP_TOTAL, type: int}
      vehicle_inspections: {from: VEHICLE_INSP_TOTAL, type: int}
      vehicle_oos_inspections: {from: VEHICLE_OOS_INSP_TOTAL, type: int}
      unsafe_driving_violation_inspections: {from: UNSAFE_DRIV_INSP_W_VIOL, type: int}
      unsafe_driving_measure: {from: UNSAFE_DRIV_MEASURE, type: number}
      hours_of_service_violation_inspections: {from: HOS_DRIV_INSP_W_VIOL, type: int}
      hours_of_service_measure: {from: HOS_DRIV_MEASURE, type: number}
      driver_fitness_violation_inspections: {from: DRIV_FIT_INSP_W_VIOL, type: int}
      driver_fitness_measure: {from: DRIV_FIT_MEASURE, type: number}
      drugs_alcohol_violation_inspections: {from: CONTR_SUBST_INSP_W_VIOL, type: int}
      drugs_alcohol_measure: {from: CONTR_SUBST_MEASURE, type: number}
      vehicle_maintenance_violation_inspections: {from: VEH_MAINT_INSP_W_VIOL, type: int}
      vehicle_maintenance_measure: {from: VEH_MAINT_MEASURE, type: number}

  inspections:
    named: ["*inspection*"]
    refers_to: carriers
    required: [inspection_id, dot_number, inspection_date, level]
    columns:
      inspection_id: Unique_ID
      dot_number: DOT_Number
      inspection_date: Insp_Date
      level: Insp_level_ID
      state: Report_State
      is_hazmat: Hazmat_Placard_req
      oos_count: {from: OOS_Total, outcome: true}
      driver_oos_count: {from: Driver_OOS_Total, outcome: true}
      vehicle_oos_count: {from: Vehicle_OOS_Total, outcome: true}
      unit_type: Unit_Type_Desc
      unit_make: Unit_Make
      second_unit_type: Unit_Type_Desc2
      vin: {from: VIN, personal: true}
      plate: {from: Unit_License, personal: true}

  violations:
    named: ["*violation*"]
    parent: inspections
    key: [inspection_id, violation_code, unit]
    repeats: true
    required: [inspection_id, _code, basic, is_out_of_service]
    columns:
      inspection_id: Unique_ID
      _code: Viol_Code
      violation_code: &bare_code {sql: "upper(translate(_code, '.-()/_ ', ''))"}
      is_out_of_service: OOS_Indicator
      unit: Viol_Unit
      dot_number: DOT_Number
      inspection_date: Insp_Date
      basic:
        from: BASIC_Desc
        codes: &basics
          Unsafe Driving: unsafe_driving
          Hours-of-Service Compliance: hours_of_service
          Hours of Service: hours_of_service
          HOS Compliance: hours_of_service
          Fatigued Driving: hours_of_service
          Driver Fitness: driver_fitness
          # FMCSA's files really hold this HTML entity.
          "Controlled Substances/&#8203;Alcohol": drugs_alcohol
          "Controlled Substances/\u200bAlcohol": drugs_alcohol
          Controlled Substances/Alcohol: drugs_alcohol
          Controlled Substances: drugs_alcohol
          Drugs/Alcohol: drugs_alcohol
          Vehicle Maintenance: vehicle_maintenance
          Vehicle Maint: vehicle_maintenance
          Vehicle Maint.: vehicle_maintenance
          Hazardous Materials Compliance: hazardous_materials
          HM Compliance: hazardous_materials
          # Retired in 2012, when its load securement rules went to maintenance and the rest to hazmat.
          Cargo-Related: cargo_related
      violation_group: Group_Desc
      description: Section_Desc
      severity_weight: Severity_Weight
      # Zero, although OOS_Indicator stays true, where a court set the order aside.
      oos_weight: {from: OOS_Weight, type: int}

  carrier_crashes:
    named: ["*crash*"]
    refers_to: carriers
    key: [report_number, report_state, report_sequence, dot_number]
    repeats: true
    required: [report_number, dot_number, crash_date, fatalities, injuries, is_tow_away]
    columns:
      report_number: {from: Report_number, type: id}
      report_state: Report_State
      report_sequence: Report_seq_no
      dot_number: DOT_Number
      crash_date: Report_Date
      fatalities: Fatalities
      injuries: Injuries
      is_tow_away: Tow_Away
      is_hazmat_release: {from: Hazmat_released, missing: [U]}
      is_not_preventable: Not_Preventable
      severity_weight: {from: Severity_Weight, outcome: true}
      time_weight: [Time_weight, PERIOD_WEIGHT]
      vin: {from: Vehicle_ID_Number, personal: true}
      plate: {from: Vehicle_License_number, personal: true}

  # A JSON object from code to description, or to description, group, category and severity.
  violation_codes:
    required: [_code, description]
    columns:
      _code: key
      violation_code: *bare_code
      description: [description, value]
      basic: {from: category, codes: *basics}
      violation_group: group
      severity_weight: severity
