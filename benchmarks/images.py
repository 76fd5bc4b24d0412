"""ImageLoader beside torchvision and DALI, and DALI reading our records.

    python benchmarks/images.py PEER_PYTHON

PEER_PYTHON is that of another environment, with torchvision and nvidia-dali. The work is 500×375
JPEGs cut from real photographs: Inception crop to 224, mirror and normalise, in batches of 64.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import common
import cv2
import numpy as np
from common import header, row
from workflows import call

from dss_core.formats import caffe, database
from dss_core.loaders import ImageLoader

COUNT = 4096
PEERS = Path(__file__).with_name("image_peers.py")


def write_inputs(folder):
    photographs, rng = (
        [sample.scene.rgb for sample in common.real_samples()],
        np.random.default_rng(0),
    )
    jpegs = []
    for number in range(COUNT):
        image = photographs[number % len(photographs)]
        top, left = rng.integers(np.subtract(image.shape[:2], (375, 500)))
        part = image[top : top + 375, left : left + 500, ::-1]
        jpegs.append(cv2.imencode(".jpg", part, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())
        (folder / f"{number:05d}.jpg").write_bytes(jpegs[-1])
    records = (caffe.write_tensor_protos(jpeg, [np.int32([i])]) for i, jpeg in enumerate(jpegs))
    database.write(folder / "lmdb", ((b"%05d" % i, record) for i, record in enumerate(records)))


def our_rate(path, **options):
    loader = ImageLoader(path, scale=256, inception=True, mirror=True, mean=120, std=58, **options)
    best = 0
    for _ in range(3):
        start = time.perf_counter()
        count = sum(len(batch["image"]) for batch in loader)
        best = max(best, count / (time.perf_counter() - start))
    return best


def check_with_dali(python, folder):
    image = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    png, arrays = (
        cv2.imencode(".png", image)[1].tobytes(),
        [np.int32([3]), np.float32([0.5, -2]), np.int32([9])],
    )
    for name, stored, data in (("encoded", png, png), ("raw", image, image.tobytes())):
        database.write(
            folder / f"protos_{name}", [(b"0", caffe.write_tensor_protos(stored, arrays))]
        )
        found = json.loads(call(python, PEERS, "caffe2", folder / f"protos_{name}").stdout)
        assert found == [list(data), [3], [0.5, -2], [9]], found
    for name, stored, data in (
        ("encoded", png, png),
        ("raw", image, image.transpose(2, 0, 1).tobytes()),
    ):
        database.write(folder / f"datum_{name}", [(b"0", caffe.write_datum(stored, 3))])
        found = json.loads(call(python, PEERS, "caffe", folder / f"datum_{name}").stdout)
        assert found == [list(data), [3]], found
    print("DALI reads our Datum and TensorProtos records, raw and encoded")


def main(python, folder):
    check_with_dali(python, folder)
    write_inputs(folder)
    header("Images per second", "Ours", "torchvision v2", "DALI on the CPU")
    for jitter in (False, True):
        ours = our_rate(folder / "lmdb", jitter=jitter)
        peers = [
            float(call(python, PEERS, peer, folder, int(jitter)).stdout)
            for peer in ("torchvision", "dali")
        ]
        row(
            "With colour jitter" if jitter else "Without",
            f"{ours:,.0f}",
            *(f"{p:,.0f} ({ours / p:.1f}×)" for p in peers),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
