# FMCSA's Safety Measurement System, methodology 3.21. See docs/methods/carrier-matrix.md for
# which of these are approximate.

# Months before the last day, and the weight of events since then.
time_weights: {6: 3, 12: 2, 24: 1}
# Most points that one inspection can give to one BASIC, before the time weight.
severity_cap: 30
# A carrier with at least this share of combination units is in the combination segment.
combination_share: 0.7

# The utilization factor is linear between these points of miles per power unit, and 1 outside.
utilization:
  combination: {80000: 1, 160000: 1.6, 200000: 1.6}
  straight: {20000: 1, 60000: 3, 200000: 3}

# levels: inspections that can cite the BASIC; null for all.
# per: the denominator of the measure.
# grouped_by, groups: what the safety event groups count, and the least count of each group.
# min_events: inspections with a violation, or crashes, that a percentile needs.
# latest_counts: a violation at the latest relevant inspection counts as recent activity.
basics:
  unsafe_driving:
    levels: null
    per: power_unit
    grouped_by: events
    groups: {combination: [3, 9, 22, 58, 150], straight: [3, 5, 9, 19, 50]}
    min_events: 3
    thresholds: {passenger: 50, hazmat: 60, other: 65}
  hours_of_service:
    levels: [1, 2, 3, 6]
    oos_weight: 2
    groups: {all: [3, 11, 21, 101, 501]}
    min_events: 3
    latest_counts: true
    thresholds: {passenger: 50, hazmat: 60, other: 65}
  driver_fitness:
    levels: [1, 2, 3, 6]
    oos_weight: 2
    groups: {all: [5, 11, 21, 101, 501]}
    min_events: 5
    latest_counts: true
    thresholds: {passenger: 65, hazmat: 75, other: 80}
  drugs_alcohol:
    levels: [1, 2, 3, 6]
    grouped_by: events
    groups: {all: [1, 2, 3, 4]}
    min_events: 1
    thresholds: {passenger: 65, hazmat: 75, other: 80}
  vehicle_maintenance:
    levels: [1, 2, 5, 6]
    oos_weight: 2
    groups: {all: [5, 11, 21, 101, 501]}
    min_events: 5
    latest_counts: true
    thresholds: {passenger: 65, hazmat: 75, other: 80}
  hazardous_materials:
    levels: [1, 2, 5, 6]
    needs_placard: true
    oos_weight: 2
    groups: {all: [5, 11, 16, 41, 101]}
    min_events: 5
    latest_counts: true
    thresholds: {passenger: 80, hazmat: 80, other: 80}
  crash_indicator:
    levels: []
    per: power_unit
    grouped_by: events
    groups: {combination: [2, 4, 7, 17, 46], straight: [2, 3, 5, 9, 27]}
    min_events: 2
    thresholds: {passenger: 50, hazmat: 60, other: 65}

# MCMIS gives a violation no BASIC or weight. These follow the part and section of 49 CFR that the
# code begins with, with a typical weight; the longest match applies. They are not Appendix A.
codes:
  "107": {basic: hazardous_materials, severity_weight: 2}
  "17": {basic: hazardous_materials, severity_weight: 5}
  "178": {basic: hazardous_materials, severity_weight: 8}
  "180": {basic: hazardous_materials, severity_weight: 7}
  "397": {basic: hazardous_materials, severity_weight: 2}
  "382": {basic: drugs_alcohol, severity_weight: 10}
  "3924": {basic: drugs_alcohol, severity_weight: 10}
  "3925": {basic: drugs_alcohol, severity_weight: 5}
  "383": {basic: driver_fitness, severity_weight: 8}
  "391": {basic: driver_fitness, severity_weight: 2}
  "395": {basic: hours_of_service, severity_weight: 5}
  "3923": {basic: hours_of_service, severity_weight: 10}
  "3922H": {basic: hours_of_service, severity_weight: 7}
  "3922SLLHOS": {basic: hours_of_service, severity_weight: 7}
  "393": {basic: vehicle_maintenance, severity_weight: 4}
  "396": {basic: vehicle_maintenance, severity_weight: 4}
  "399": {basic: vehicle_maintenance, severity_weight: 2}
  "39233": {basic: vehicle_maintenance, severity_weight: 6}
  "3927": {basic: vehicle_maintenance, severity_weight: 4}
  "3928": {basic: vehicle_maintenance, severity_weight: 2}
  "3929": {basic: vehicle_maintenance, severity_weight: 1}
  "3922WC": {basic: vehicle_maintenance, severity_weight: 1}
  "39222B": {basic: vehicle_maintenance, severity_weight: 2}
  "3922SLLMF": {basic: vehicle_maintenance, severity_weight: 1}
  "39215": {basic: drugs_alcohol, severity_weight: 10}
  "39222A": {basic: unsafe_driving, severity_weight: 1}
  "3926": {basic: unsafe_driving, severity_weight: 1}
  "39216": {basic: unsafe_driving, severity_weight: 7}
  "3922SLLS1": {basic: unsafe_driving, severity_weight: 1}
  "3922SLLS2": {basic: unsafe_driving, severity_weight: 4}
  "3922SLLS3": {basic: unsafe_driving, severity_weight: 7}
  # Section 392.2 covers all state law. Only its moving violations are safety measures: size,
  # weight, registration, insurance and tax offences match no rule, or a null one.
  "39210": &moving {basic: unsafe_driving, severity_weight: 5}
  "39211": *moving
  "39212": *moving
  "39214": *moving
  "39271": *moving
  "3922C": *moving
  "3922DH": *moving
  "3922DMOVE": *moving
  "3922FC": *moving
  "3922INAT": *moving
  "3922LC": *moving
  "3922LV": *moving
  "3922ML": *moving
  "3922P": *moving
  "3922RR": *moving
  "3922S": *moving
  "3922SLLFC": *moving
  "3922SLLFY": *moving
  "3922SLLHFD": *moving
  "3922SLLILC": *moving
  "3922SLLIP": *moving
  "3922SLLIT": *moving
  "3922SLLLR": *moving
  "3922SLLML": *moving
  "3922SLLOWZ": *moving
  "3922SLLSRGC": *moving
  "3922SLLTCD": *moving
  "3922SLLUP": *moving
  "3922SLML": *moving
  "3922SLTFC": *moving
  "3922T": *moving
  "3922Y": *moving
  "39280": &dangerous {basic: unsafe_driving, severity_weight: 10}
  "39282": *dangerous
  "3922R": *dangerous
  "3922SLLCP": *dangerous
  "3922SLLRD": *dangerous
  "3922SLLS4": *dangerous
  "3922SLLSWZ": *dangerous
  "3922SLLT": *dangerous
  "3922LCDL": {basic: null}
  "3922RG": {basic: null}
  "3922SA": {basic: null}
  "3922SL": {basic: null}
  "3922SLLTL": {basic: null}
  "3922SLLTR": {basic: null}
