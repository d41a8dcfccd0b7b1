"""Write the static site in each release, and pages that picture single events."""
