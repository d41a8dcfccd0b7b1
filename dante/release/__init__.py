"""Writing, publishing, verifying and reading releases."""
