"""The working store, which is the checkpoint of every run."""
