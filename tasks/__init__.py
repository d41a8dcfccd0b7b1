"""Prefect tasks: thin, and they take and return small references, never arrays."""
