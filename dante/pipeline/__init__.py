"""The request, the job and the steps of a run, without Prefect."""
