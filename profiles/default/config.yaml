# Loaded for every run, and it overrides a site's profile key by key: keep resources out of it.
keep-going: true
nolock: true  # Ostrich holds a lock of the operating system, which cannot outlive a kill
rerun-incomplete: true
scheduler: greedy
# All but source-cache, which Snakemake would keep in a home folder that may not be writable.
shared-fs-usage: [persistence, input-output, software-deployment, sources, storage-local-copies]
