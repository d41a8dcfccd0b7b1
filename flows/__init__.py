"""These Prefect flows set the order of the work and its fan-out."""
