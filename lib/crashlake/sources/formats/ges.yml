# NHTSA's General Estimates System, 2011-2015, whose names and codes CRSS kept. It has no URBANICITY.
extends: crss
