# A rule for each stage or export from outside the package, named after it. Its class gives its
# needs. One that both runs on each scene and gathers them has a second rule, <name>_index.
for dss_name, dss_stage in dss.stages_without_rules():
    if dss_stage.runs:

        rule:
            """Run an outside stage on each scene."""
            name:
                dss_name
            input:
                dss.shard_of(*dss_stage.all_needs(dss.config)),
            output:
                dss.per_shard(dss_name),
            log:
                dss.log(dss_name),
            threads: dss.threads
            resources:
                mem_mb=dss.by_device(cpu=2000, gpu=6000),
                gpu=dss.by_device(cpu=None, gpu=1),
                runtime=120,
            shell:
                dss.command

    if dss_stage.gathers:
        dss_by = dss_name if dss_stage.runs else None
        dss_index = f"{dss_name}_index" if dss_by else dss_name

        rule:
            """Gather all scenes of an outside stage."""
            name:
                dss_index
            input:
                dss.all_of(*dss_stage.all_needs(dss.config)),
                dss.all_of(dss_name, when=dss_by),
            output:
                dss.gathered(dss_index, by=dss_by),
            log:
                dss.log(dss_index),
            resources:
                mem_mb=2000,
                runtime=120,
            shell:
                dss.command
