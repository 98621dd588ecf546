"""Joins the parts of Ostrich to files and processes: stages, their state, batches and dask."""
