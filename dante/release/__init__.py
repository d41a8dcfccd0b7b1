"""This package writes, verifies and reads releases."""
