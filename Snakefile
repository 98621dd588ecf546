"""Ostrich: snakemake --cores all --config slides=DIR results=DIR"""

from ostrich.workflow.launch import Launch

launch = Launch(workflow, config)


workdir: launch.workdir


rule all:
    input:
        launch.target,
        # Declaring these as outputs would have Snakemake delete them before each job.
        lambda wildcards: [
            report(path, category=category, labels=labels)
            for path, category, labels in launch.reported()
        ],
    localrule: True


include: "workflow/rules/stages.smk"
include: "workflow/rules/cohort.smk"


onstart:
    launch.start()


onsuccess:
    launch.finish()


onerror:
    launch.finish(failed=True)
