"""The grid, one block, and arrays. It knows no files, dask or Snakemake."""
