"""Strain files, their good time, and its division into shards, blocks and windows."""
