# One rule per stage of dss_core.pipeline.stage_table, and one job per shard.
for stage in schedule.stages:

    rule:
        name:
            stage.name
        input:
            stage.input_markers,
        output:
            f"done/{stage.name}.{{shard,[0-9]+}}",
        log:
            f"{schedule.log_folder}/{stage.name}.{{shard}}.log",
        threads: stage.threads(workflow.resource_settings.cores)
        resources:
            **stage.resources,
        params:
            python=schedule.python,
        shell:
            # A job spreads scenes over its threads, so the libraries below it get one each.
            "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1"
            " {params.python:q} -m dss_core.pipeline.job jobs/{rule}.{wildcards.shard}"
            " {threads} {log} && touch {output}"
