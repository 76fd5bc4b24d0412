# snakemake --cores 8 --config overrides="dataset=sunrgbd dataset.root=/data/sun"
import dss_core
from dss_core.cli.snakefile import refuse_other_keys

refuse_other_keys(config)


include: dss_core.SNAKEFILE


rule all:
    input:
        rules.publish.output,
