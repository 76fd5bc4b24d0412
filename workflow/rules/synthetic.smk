# Rendered views of meshes. These rules' shards hold meshes, not scenes.


rule class_heights:
    """Measure the training objects' heights, with meshes.heights_from=train."""
    input:
        scenes=dss.all_of("scenes"),
    output:
        dss.gathered("class_heights"),
    log:
        dss.log("class_heights"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule synthetic:
    """Render views of each mesh, and encode their volumes."""
    input:
        class_heights=dss.all_of("class_heights", when=dss.config.meshes.heights_from == "train"),
    output:
        dss.per_shard("synthetic"),
    log:
        dss.log("synthetic"),
    priority: 1  # it gains little from idle cores, so it must not be left for last
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule synthetic_lists:
    """Write each split's view labels."""
    input:
        synthetic=dss.all_of("synthetic"),
    output:
        dss.gathered("synthetic_lists", by="synthetic"),
    log:
        dss.log("synthetic_lists"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command
