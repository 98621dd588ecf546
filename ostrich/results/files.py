"""The names of result files, and the version of their formats."""

FORMAT = 1

TABLE, SUMMARY, REPORT = "nuclei.parquet", "summary.json", "report.html"
GEOJSON, QUPATH, ZARR, STORE = "nuclei.geojson", "qupath.zip", "nuclei.ome.zarr", "nuclei.db"
DENSITY, TISSUE = "density.geojson", "tissue.geojson"
CELLS, ANNDATA = "cells.zip", "nuclei.h5ad"
EXTRAS = "extras.parquet"  # among the slide's state
EXPORTS = {
    "geojson": GEOJSON,
    "qupath": QUPATH,
    "tiatoolbox": STORE,
    "cells": CELLS,
    "anndata": ANNDATA,
}
MEASURED_FILES = (SUMMARY, REPORT, DENSITY, TISSUE, *EXPORTS.values())  # they follow from the table
SLIDE_FILES = (*MEASURED_FILES, TABLE, ZARR)

COHORT, REGIONS, INDEX = "cohort.csv", "regions.csv", "index.html"
SCRIPT, SLIDES = "import_nuclei.groovy", "slides.json"
COMPOSITION, PATIENTS = "composition.csv", "patients.csv"
COHORT_FILES = (COHORT, REGIONS, COMPOSITION, PATIENTS, INDEX, SCRIPT, SLIDES)
