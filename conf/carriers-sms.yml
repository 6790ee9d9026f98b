# Every inspected carrier of FMCSA's intrastate SMS output, September 2016.
# That file has one count for each of five BASICs, and no mileage, codes or dates.
# The crashes only show how the scores relate to crashes on file; they are not part of the scores.
title: Intrastate motor carriers, September 2016
sources:
  - format: fmcsa_sms
    files: ["fmcsa_sms_2016/*.zip", "fmcsa_crashes_2015/*.csv.gz"]

carrier_matrix: {}

carrier_irt:
  worst_share: 0.10

report:
