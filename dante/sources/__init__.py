"""Provide strain files from a folder, or from GWOSC through a cache of downloads."""

DEFAULT_CACHE_GB = 20
"""A cache of this many gigabytes holds about 150 files of 4,096 s."""
