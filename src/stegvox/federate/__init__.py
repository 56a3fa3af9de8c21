"""Training one detector across organisations, with secure aggregation."""
