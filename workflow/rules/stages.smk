# A job takes one batch of slides through one stage, and leaves a marker. What each slide still
# needs is decided from its own files, so a batch never redoes or removes a neighbour's results.

STAGE = (
    "{params.python:q} -m ostrich.workflow {rule} batches/{wildcards.batch}"
    " --threads={threads} --mem-mb={params.memory:q} --log={log:q}"
)


def memory_mb(wildcards, resources):
    return resources.get("mem_mb", "")


rule tile:
    """Find tissue and stains, and list the patches."""
    output:
        touch("batches/{batch}/tile.done"),
    log:
        "logs/{batch}-tile.log",
    benchmark:
        "benchmarks/{batch}-tile.tsv"
    conda:
        launch.environment()
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("tile"),
    message:
        "tile: {params.slides}"
    shell:
        STAGE


rule segment:
    """Find and measure the nuclei, block by block on dask."""
    input:
        launch.after("tile"),
    output:
        touch("batches/{batch}/segment.done"),
    log:
        "logs/{batch}-segment.log",
    benchmark:
        "benchmarks/{batch}-segment.tsv"
    conda:
        launch.environment(gpu=True)
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("segment"),
    message:
        "segment: {params.slides}"
    shell:
        STAGE


rule stitch:
    """Paint the nuclei into an OME-Zarr."""
    input:
        launch.after("segment"),
    output:
        touch("batches/{batch}/stitch.done"),
    log:
        "logs/{batch}-stitch.log",
    benchmark:
        "benchmarks/{batch}-stitch.tsv"
    conda:
        launch.environment()
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("stitch"),
    message:
        "stitch: {params.slides}"
    shell:
        STAGE


rule measure:
    """Join the blocks into the table, and sum it up."""
    input:
        launch.after("segment"),
    output:
        touch("batches/{batch}/measure.done"),
    log:
        "logs/{batch}-measure.log",
    benchmark:
        "benchmarks/{batch}-measure.tsv"
    conda:
        launch.environment()
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("measure"),
    message:
        "measure: {params.slides}"
    shell:
        STAGE


rule export:
    """Write the GeoJSON and the other exports."""
    input:
        launch.after("measure"),
    output:
        touch("batches/{batch}/export.done"),
    log:
        "logs/{batch}-export.log",
    benchmark:
        "benchmarks/{batch}-export.tsv"
    conda:
        launch.environment()
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("export"),
    message:
        "export: {params.slides}"
    shell:
        STAGE


rule report:
    """Draw each slide's report, and clear its scratch files."""
    input:
        launch.after("stitch", "measure", "export"),
    output:
        touch("batches/{batch}/report.done"),
    log:
        "logs/{batch}-report.log",
    benchmark:
        "benchmarks/{batch}-report.tsv"
    conda:
        launch.environment()
    threads: launch.threads
    params:
        python=launch.python,
        memory=memory_mb,
        slides=launch.slides("report"),
    message:
        "report: {params.slides}"
    shell:
        STAGE
