# Stored TSDF volumes. Only these rules can use a GPU.


rule scene_volumes:
    """Encode one volume per scene."""
    input:
        scenes=dss.shard_of("scenes"),
    output:
        dss.per_shard("scene_volumes"),
    log:
        dss.log("scene_volumes"),
    threads: dss.threads
    resources:
        mem_mb=dss.by_device(cpu=2000, gpu=6000),
        gpu=dss.by_device(cpu=None, gpu=1),
        runtime=120,
    shell:
        dss.command


rule object_volumes:
    """Encode one volume per annotated object."""
    input:
        scenes=dss.shard_of("scenes"),
    output:
        dss.per_shard("object_volumes"),
    log:
        dss.log("object_volumes"),
    threads: dss.threads
    resources:
        mem_mb=dss.by_device(cpu=2000, gpu=6000),
        gpu=dss.by_device(cpu=None, gpu=1),
        runtime=120,
    shell:
        dss.command


rule proposal_volumes:
    """Encode one volume per proposal."""
    input:
        scenes=dss.shard_of("scenes"),
        boxes=dss.shard_of("boxes"),
    output:
        dss.per_shard("proposal_volumes"),
    log:
        dss.log("proposal_volumes"),
    threads: dss.threads
    resources:
        mem_mb=dss.by_device(cpu=2000, gpu=6000),
        gpu=dss.by_device(cpu=None, gpu=1),
        runtime=120,
    shell:
        dss.command
