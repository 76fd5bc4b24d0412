# The whole workflow, which is dss_core.SNAKEFILE. It takes Hydra overrides in config["overrides"].
#
# A job does one stage for one shard of the scenes, and puts its files into the store. Its output
# here is only a marker, so that Snakemake never deletes what another run is reading. The inputs
# below are the graph: they decide what a job may read, and with that its key.
from snakemake.utils import min_version

import dss_core.cli.snakefile

min_version("9.3")

dss = dss_core.cli.snakefile.Rules(workflow, config)


include: "rules/scenes.smk"
include: "rules/rooms.smk"
include: "rules/targets.smk"
include: "rules/volumes.smk"
include: "rules/synthetic.smk"
include: "rules/crops.smk"
include: "rules/exports.smk"
include: "rules/report.smk"
include: "rules/outside.smk"


dss.plan()


rule publish:
    """Link all entries into runs/<id>/, with the manifest and the report, and move `latest`.

    The output is a small file that `dss_core.runs.Run` and the loaders open as that run.
    """
    input:
        entries=dss.every_job,
        plan=dss.plan_file,
    output:
        dss.published,
    log:
        dss.publish_log,
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.publish_command
