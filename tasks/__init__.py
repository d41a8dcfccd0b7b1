"""These Prefect tasks add names, retries and logs to the steps in `dante.pipeline`.

They take and return small references, never arrays.
"""
