"""Prefect flows: the order of the work, and its fan-out."""
