# snakemake --cores 8 --config overrides="dataset=sunrgbd dataset.root=/data/sun"
from snakemake.utils import min_version

from dss_core.pipeline import snakefile

min_version("9.0")

# Hydra's config is composed and the run planned here, before any job. The run gets a private
# folder, in which a marker file stands for each finished entry of the store.
schedule = snakefile.attach(workflow)


workdir: schedule.folder


def final_marker(wildcards):
    snakefile.keep_slurm_logs(workflow, schedule)
    return schedule.final_marker


rule all:
    input:
        final_marker,


include: "workflow/rules/stages.smk"


onerror:
    schedule.print_refusal()
