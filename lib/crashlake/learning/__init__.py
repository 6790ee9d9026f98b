"""What the modelling packages share: encoding, splits, boosters, SHAP and metrics."""
