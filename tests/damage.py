"""Ways to spoil a raw scene folder: (what to do, the file to blame, part of the cause)."""

import shutil

import numpy as np

from dss_core.formats import images


def _cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-900])


def _image(name, shape, dtype):
    return lambda folder: images.write(folder / name, np.zeros(shape, dtype))


def _far(folder):
    millimetres = np.arange(45_000, 45_200, dtype=np.uint16) + np.zeros((150, 1), np.uint16)
    images.write(folder / _DEPTH, millimetres << 3 | millimetres >> 13)


def _text(name, content):
    return lambda folder: (folder / name).write_text(content)


_JSON, _DEPTH, _COLOUR = "annotation3Dfinal/index.json", "depth/0.png", "image/0.jpg"
DAMAGE = {
    "cut_png": (_cut(_DEPTH), _DEPTH, "cut off"),
    "cut_jpeg": (_cut(_COLOUR), _COLOUR, "cut off"),
    "empty_png": (_text(_DEPTH, ""), _DEPTH, "cut off"),
    "eight_bit": (_image(_DEPTH, (150, 200), np.uint8), _DEPTH, "not 8-bit"),
    "other_size": (_image(_COLOUR, (15, 20, 3), np.uint8), _COLOUR, "20×15 is not depth's 200×150"),
    "no_depth": (_image(_DEPTH, (150, 200), np.uint16), _DEPTH, "no valid depth"),
    "too_far": (_far, _DEPTH, "must be in metres"),
    "broken_json": (_text(_JSON, '{"objects": ['), _JSON, "broken JSON"),
    "no_objects": (_text(_JSON, '{"objects": 3}'), _JSON, "a list of"),
    "no_extrinsics": (lambda f: shutil.rmtree(f / "extrinsics"), "extrinsics", "no extrinsics"),
    "no_rotation": (_text("extrinsics/0.txt", "1 " * 12), "extrinsics/0.txt", "not a rotation"),
    "no_intrinsics": (lambda f: (f / "intrinsics.txt").unlink(), "intrinsics.txt", "No such file"),
    "singular_k": (_text("intrinsics.txt", "0 " * 9), "intrinsics.txt", "K must be"),
    "short_k": (_text("intrinsics.txt", "1 2 3"), "intrinsics.txt", "found 3 numbers"),
}
