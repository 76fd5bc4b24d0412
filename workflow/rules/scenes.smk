# From raw data to scenes. `raw` is what a data set needs before it can be read, if anything.


rule demo_rooms:
    """Generate the demo's rooms as raw files."""
    output:
        dss.per_shard("demo_rooms"),
    log:
        dss.log("demo_rooms"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule demo_splits:
    """Write the demo's split file."""
    input:
        demo_rooms=dss.all_of("demo_rooms"),
    output:
        dss.gathered("demo_splits", by="demo_rooms"),
    log:
        dss.log("demo_splits"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule v2_labels:
    """Read SUN RGB-D's file of v2 cameras and 3D boxes."""
    output:
        dss.per_shard("v2_labels"),
    log:
        dss.log("v2_labels"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule v2_regions:
    """Read SUN RGB-D's file of annotated 2D boxes."""
    output:
        dss.per_shard("v2_regions"),
    log:
        dss.log("v2_regions"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule scenes:
    """Convert each raw scene to an indexed .bin file."""
    input:
        raw=dss.shard_of(*dss.config.dataset.needs()),
    output:
        dss.per_shard("scenes"),
    log:
        dss.log("scenes"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule scene_lists:
    """Write each split's scene list and annotated objects."""
    input:
        scenes=dss.all_of("scenes"),
    output:
        dss.gathered("scene_lists", after="scenes"),
    log:
        dss.log("scene_lists"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule hha:
    """Encode each scene's depth as an HHA image."""
    input:
        raw=dss.shard_of(*dss.config.dataset.needs()),
        scenes=dss.shard_of("scenes"),
    output:
        dss.per_shard("hha"),
    log:
        dss.log("hha"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command
