"""All that only the papers' method needs: its image, labelled index, candidates and taxonomy."""
