# Store entries have their own locks and are renamed into place whole, so Snakemake's lock would
# only block a rerun after a kill.
nolock: true
rerun-incomplete: true
scheduler: greedy
# All but source-cache, which Snakemake would keep in the home folder; that may not be writable.
shared-fs-usage: [persistence, input-output, software-deployment, sources, storage-local-copies]
