"""How large a job is."""

from dante.gwosc.sizes import download_size
from dante.strain.plan import Plan

LARGE_JOB = 10**9
"""Bytes of strain."""


def is_large(plan: Plan) -> bool:
    return download_size(plan.files) >= LARGE_JOB


def describe_size(plan: Plan) -> str:
    hours = sum(shard.science_seconds for shard in plan.shards) / 3600
    return (
        f"{plan.dataset}: {hours:,.1f} h of science time in {len(plan.shards):,} shards; "
        f"about {download_size(plan.files) / 1e9:,.1f} GB to read, less what the store has scanned"
    )
