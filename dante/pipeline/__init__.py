"""This package holds the request, the job and the steps of a run, and needs no Prefect."""
