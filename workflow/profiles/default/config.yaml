# Store entries have their own locks and are renamed into place whole, so Snakemake's lock would
# only block a rerun after a kill.
nolock: true
rerun-incomplete: true
scheduler: greedy
