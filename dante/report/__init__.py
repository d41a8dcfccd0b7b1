"""The static site in each release, and pages of single events."""
