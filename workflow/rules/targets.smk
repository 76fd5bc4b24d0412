# What the two networks learn from.


rule anchor_sizes:
    """Fit the anchors' sizes to the training objects, with anchors=fit."""
    input:
        scenes=dss.all_of("scenes"),
    output:
        dss.gathered("anchor_sizes"),
    log:
        dss.log("anchor_sizes"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule anchors:
    """Find each scene's non-empty anchors, and match them to its objects."""
    input:
        scenes=dss.shard_of("scenes"),
        anchor_sizes=dss.all_of("anchor_sizes", when=dss.config.anchors.clusters),
    output:
        dss.per_shard("anchors"),
    log:
        dss.log("anchors"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule boxes:
    """Propose boxes, and give each its class, regressions and 2D regions."""
    input:
        scenes=dss.shard_of("scenes"),
        anchors=dss.shard_of("anchors", when=dss.config.proposals.source != "files"),
        anchor_sizes=dss.all_of(
            "anchor_sizes",
            when=dss.config.anchors.clusters and dss.config.proposals.source != "files",
        ),
    output:
        dss.per_shard("boxes"),
    log:
        dss.log("boxes"),
    threads: dss.threads
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command


rule box_lists:
    """Standardise the regressions by the training split, and write the box lists."""
    input:
        scenes=dss.all_of("scenes"),
        boxes=dss.all_of("boxes"),
    output:
        dss.gathered("box_lists", after="boxes"),
    log:
        dss.log("box_lists"),
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        dss.command
