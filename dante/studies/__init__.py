"""The mock data challenge and the papers' other analyses, composed of the pipeline's parts."""
