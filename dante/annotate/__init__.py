"""What else is known of an event: other detectors, catalogued mergers, labels and the spectrum."""
