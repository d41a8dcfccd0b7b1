"""The Gravitational Wave Open Science Center as a source: discovery, downloads and their cache."""

DEFAULT_CACHE_GB = 20
"""About 150 files of 4,096 s."""
