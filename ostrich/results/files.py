"""The names of result files, and the version of their formats."""

FORMAT = 1

TABLE, SUMMARY, REPORT = "nuclei.parquet", "summary.json", "report.html"
GEOJSON, QUPATH, ZARR, STORE = "nuclei.geojson", "qupath.zip", "nuclei.ome.zarr", "nuclei.db"
DENSITY, TISSUE = "density.geojson", "tissue.geojson"
EXPORTS = {"geojson": GEOJSON, "qupath": QUPATH, "tiatoolbox": STORE}
MEASURED_FILES = (
    SUMMARY,
    REPORT,
    DENSITY,
    TISSUE,
    *EXPORTS.values(),
)  # what follows from the table
SLIDE_FILES = (*MEASURED_FILES, TABLE, ZARR)

COHORT, REGIONS, INDEX = "cohort.csv", "regions.csv", "index.html"
SCRIPT, SLIDES = "import_nuclei.groovy", "slides.json"
COHORT_FILES = (COHORT, REGIONS, INDEX, SCRIPT, SLIDES)
