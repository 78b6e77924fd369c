"""Run calls in worker processes or on a Dask cluster, and schedule them."""
