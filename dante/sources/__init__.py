"""Where strain comes from: a folder, or GWOSC through a cache of downloads."""

DEFAULT_CACHE_GB = 20
"""This holds about 150 files of 4,096 s."""
