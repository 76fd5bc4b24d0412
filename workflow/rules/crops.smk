# Image databases for the 2D networks.


rule crops:
    """Cut each scene's objects and some proposals out of its colour and HHA images."""
    input:
        scenes=dss.shard_of("scenes"),
        boxes=dss.shard_of("boxes"),
        hha=dss.shard_of("hha"),
    output:
        dss.per_shard("crops"),
    log:
        dss.log("crops"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule crop_databases:
    """Write the crops into an LMDB database per split and kind, with mean images."""
    input:
        crops=dss.all_of("crops"),
        box_lists=dss.all_of("box_lists"),
    output:
        dss.gathered("crop_databases", by="crops"),
    log:
        dss.log("crop_databases"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command
