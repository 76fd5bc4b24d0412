"""The TSDF encoder on the CPU, beside NumPy with pykdtree and the original's kernels.

    python benchmarks/tsdf_cpu.py [--quick]

Our times and pykdtree's include preparing the scene; the original's do not.
"""

import os
import sys

import common
import numpy as np
import references
from common import fresh, header, ms, row, seconds, versus
from generated import SCENE_BOX, SCENE_GRID, boxes_on_surfaces
from peers import kdtree_tsdf

from dss_core import tsdf
from dss_core.tsdf import _native

CUBE = (30, 30, 30)


def compare(name, cases, grid, encoding=100, method="exact", peer_share=1):
    """Mean times over (scene, boxes) cases. Peers get 1 / peer_share of the boxes."""
    ours = avx2 = tree = kernel = 0
    for scene, boxes in cases:

        def encode(scene=scene, boxes=boxes):
            return tsdf.encode(fresh(scene), boxes, grid, encoding, method)

        repeats = 3 if len(boxes) > 100 else 9
        ours += seconds(encode, repeats)
        if _native.instruction_set() == "avx512":
            os.environ["DSS_SIMD"] = "avx2"
            avx2 += seconds(encode, repeats)
            del os.environ["DSS_SIMD"]
        some = boxes[: len(boxes) // peer_share]
        if method == "exact" and encoding >= 100:
            arguments = (some, grid, encoding == 102)
            tree += peer_share * seconds(
                lambda s=scene, a=arguments: kdtree_tsdf(fresh(s), *a), 1 if len(some) > 4 else 3
            )
        original = common.original(scene)
        kernel += peer_share * min(original.encode(some, grid, encoding)[1] for _ in range(2))
    ours, avx2, tree, kernel = (total / len(cases) for total in (ours, avx2, tree, kernel))
    row(
        name,
        ms(ours),
        ms(avx2) if avx2 else "",
        versus(tree, ours) if tree else "",
        versus(kernel, ours),
    )


def main():
    scenes = [sample.scene for sample in common.real_samples()][
        -1 if "--quick" in sys.argv else 0 :
    ]
    many = [(scene, boxes_on_surfaces(scene, 2000)) for scene in scenes]
    scene, boxes = many[-1]
    same = kdtree_tsdf(scene, boxes[:20], CUBE, True), tsdf.encode(scene, boxes[:20], encoding=102)
    assert references.differing_voxels(*map(np.float32, same)) < 1e-3, "the peer does other work"

    threads = tsdf.devices.default_threads()
    print(f"{threads} threads, {_native.instruction_set()}, {len(scenes)} real scenes")
    header("Work", "Ours", "Ours, AVX2 only", "NumPy + pykdtree", "The original's kernel")
    compare("`exact`, 2,000 boxes", many, CUBE)
    compare("`exact`, the scene volume", [(s, SCENE_BOX) for s in scenes], SCENE_GRID, 102)
    compare("`dss2016`, 2,000 boxes", many, CUBE, method="dss2016")
    compare("`projective`, 2,000 boxes", many, CUBE, 0)
    for name, other, some, grid in common.untuned_cases(scene):
        compare(name, [(other, some)], grid, peer_share=10 if len(some) > 2000 else 1)


if __name__ == "__main__":
    main()
