rule cohort:
    """Write cohort.csv, index.html and the other files on all slides."""
    input:
        launch.reports,
    output:
        touch("batches/{batch}/cohort.done"),
    log:
        "logs/{batch}-cohort.log",
    benchmark:
        "benchmarks/{batch}-cohort.tsv"
    conda:
        launch.environment()
    localrule: True
    params:
        python=launch.python,
    message:
        "cohort: the tables and the page of all slides"
    shell:
        "{params.python:q} -m ostrich.workflow cohort batches/{wildcards.batch} --log={log:q}"
