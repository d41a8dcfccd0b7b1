"""The working store is the checkpoint of every run."""
