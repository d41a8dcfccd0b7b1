"""Is anything here? The encoder, the index, the score and its threshold."""
