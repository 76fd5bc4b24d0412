"""OFF, OBJ, PLY and STL files, and the triangles that their faces become."""

import struct

import numpy as np
import pytest
import shapely
import trimesh
from mesh_samples import (
    MIXED,
    MIXED_AREA,
    SLOTTED,
    area,
    binary_stl,
    glb,
    load,
    normals,
    obj,
    off,
    ply,
    text_stl,
)
from scipy.spatial.transform import Rotation

from dss_core import DataError, meshes
from dss_core.meshes.files import SUFFIXES

PLY_FORMATS = ["ascii", "binary_little_endian", "binary_big_endian"]
MIXED_FILES = {"a.obj": obj(*MIXED), "a.off": off(*MIXED)}
MIXED_FILES |= {f"{name}.ply": ply(*MIXED, name) for name in PLY_FORMATS}
TRIANGLE = [(0, 0, 0), (4, 0, 0), (0, 3, 0)]
# Counter-clockwise outlines, and their areas.
OUTLINES = {
    "slotted": (SLOTTED, 13),
    "dart": ([(0, 0), (2, 1), (4, 0), (2, 4)], 6),
    "collinear": ([(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 1)], 3),
    "repeated": ([point for point in SLOTTED for _ in range(2)], 13),
    "keyhole": ([(0, 0), (6, 0), (6, 6), (0, 6), (0, 0), (1, 1), (1, 3), (3, 1), (1, 1)], 34),
}


@pytest.mark.parametrize("bend", [0, 1e-3])
@pytest.mark.parametrize("winding", [1, -1])
@pytest.mark.parametrize("name", OUTLINES)
def test_a_face_is_covered_exactly_in_any_plane_and_from_any_corner(tmp_path, name, winding, bend):
    outline, expected_area = OUTLINES[name]
    points, face = np.unique(outline, axis=0, return_inverse=True)
    shape = shapely.make_valid(shapely.Polygon(outline)).buffer(1e-9)
    rng = np.random.default_rng(0)
    flat = np.column_stack([points, rng.normal(0, bend, len(points))])
    axis_aligned = Rotation.create_group("O").as_matrix()
    oblique = Rotation.from_quat(rng.normal(size=(16, 4))).as_matrix()
    for start, rotation in enumerate([*axis_aligned, *oblique]):
        corners = np.roll(face.ravel(), start)[::winding]
        mesh = load(tmp_path / "a.off", off(flat @ rotation.T + 50, [corners]))
        signed_areas = normals(mesh) @ rotation[:, 2] * winding
        assert signed_areas.min() > -1e-9
        assert signed_areas.sum() == pytest.approx(expected_area)
        assert shapely.covers(shape, shapely.points(points[mesh.faces].mean(axis=1))).all()


@pytest.mark.parametrize("name", MIXED_FILES)
def test_faces_of_mixed_sizes_keep_their_order(tmp_path, name):
    mesh = load(tmp_path / name, MIXED_FILES[name])
    assert mesh.vertices.tolist() == np.array(MIXED[0]).tolist()
    assert mesh.faces[0].tolist() == [0, 8, 1]
    assert mesh.faces[-2:].tolist() == [[0, 1, 9], [0, 9, 10]]
    assert area(mesh) == pytest.approx(MIXED_AREA)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_triangle_meshes_keep_their_order(tmp_path, suffix):
    sphere = trimesh.creation.icosphere(2)
    sphere.export(tmp_path / f"a{suffix}")
    mesh = meshes.load(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(mesh.vertices[mesh.faces], sphere.triangles, atol=1e-7)
    if suffix not in (".stl", ".glb"):  # STL shares no vertices, and Assimp renumbers them
        np.testing.assert_array_equal(mesh.faces, sphere.faces)


@pytest.mark.parametrize("name", ["a.obj", "a.off", "ascii.ply", "a.stl"])
@pytest.mark.parametrize("newline", [b"\r\n", b"\r", b" \n\n  "])
def test_text_with_tabs_indents_a_byte_order_mark_and_any_newline(tmp_path, name, newline):
    plain = MIXED_FILES.get(name, text_stl([TRIANGLE]))
    odd = b"\xef\xbb\xbf" + plain.replace(b" ", b"\t").replace(b"\n", newline)
    assert area(load(tmp_path / name, odd)) == pytest.approx(6 if name == "a.stl" else MIXED_AREA)


@pytest.mark.parametrize("corner", ["{0}/1", "{0}//1", "{0}/1/1", "{0}//", "{0} \\\n", "{0}\\\r\n"])
def test_obj_corner_forms_and_continued_lines(tmp_path, corner):
    preamble = b"mtllib absent.mtl\nusemtl ch\xeane\nvt 0 0\nvn 0 0 1\n# caf\xe9 in C:\\\n"
    mesh = load(tmp_path / "a.obj", preamble + obj(*MIXED, corner))
    assert area(mesh) == pytest.approx(MIXED_AREA)


def test_obj_relative_indices_count_back_from_their_face(tmp_path):
    first = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 -1\n"
    second = "v 0 0 1 1\nv 2 0 1 0.2 0.4 0.6\nv 0 2 1\nf -3 -2 -1 # top\nf 1 -2 -1\n"
    mesh = load(tmp_path / "a.obj", first + second + "v 9 9 9\nl 1 -1\n")
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 4, 5], [0, 4, 5]]
    assert mesh.vertices[3:].tolist() == [[0, 0, 1], [2, 0, 1], [0, 2, 1]]


@pytest.mark.parametrize("file_format", PLY_FORMATS)
def test_ply_with_other_properties_and_elements(tmp_path, file_format):
    header = (
        f"ply\nformat {file_format} 1.0\ncomment caf\xe9, before end_header\n"
        "element face 3\nproperty uchar flags\nproperty list uint8 float32 texcoord\n"
        "property list int ushort vertex_index\nproperty short label\n"
        "element vertex 11\nproperty uchar red\n"
        "property double z\nproperty short x\nproperty float y\n"
        "element edge 1\nproperty int vertex1\nproperty int vertex2\nend_header\n"
    )
    vertices, faces = MIXED
    rows = [
        (f"BB{count}fi{len(face)}Hh", [7, count, *[0.5] * count, len(face), *face, -1])
        for count, face in zip([6, 0, 8], faces, strict=True)
    ]
    rows += [("Bdhf", [255, z, x, y]) for x, y, z in vertices]
    rows += [("ii", [0, 1])]
    if file_format == "ascii":
        body = "\n".join(" ".join(map(str, values)) for _, values in rows).encode()
    else:
        order = ">" if "big" in file_format else "<"
        body = b"".join(struct.pack(order + layout, *values) for layout, values in rows)
    mesh = load(tmp_path / "a.ply", header.encode("latin-1") + body)
    assert mesh.vertices.tolist() == np.array(vertices).tolist()
    assert area(mesh) == pytest.approx(MIXED_AREA)


@pytest.mark.parametrize("row", [b"3 0 8 1 4 4 4\n", b"3 0\n8 1\n"])
def test_ply_text_rows_with_spare_values_or_on_two_lines(tmp_path, row):
    mesh = load(tmp_path / "a.ply", ply(*MIXED).replace(b"3 0 8 1\n", row))
    assert area(mesh) == pytest.approx(MIXED_AREA)


def test_stl_solids_with_keywords_in_their_names(tmp_path):
    data = text_stl([TRIANGLE], "vertex 1 2 3 caf\xe9") + text_stl([TRIANGLE] * 2).upper()
    assert area(load(tmp_path / "a.stl", data)) == 18


def test_a_binary_stl_may_start_with_solid(tmp_path):
    assert area(load(tmp_path / "a.stl", binary_stl([TRIANGLE] * 2))) == 12


WHOLE_FILES = {name: data for name, data in MIXED_FILES.items() if name != "a.obj"} | {
    "binary.stl": binary_stl([TRIANGLE] * 2),
    "text.stl": text_stl([TRIANGLE] * 2, name=""),
    "a.glb": glb([np.float32(TRIANGLE)]),
}


@pytest.mark.parametrize("name", WHOLE_FILES)
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    data = WHOLE_FILES[name]
    # Text cut within its last number is still valid.
    for size in range(len(data) - 2):
        with pytest.raises(DataError, match=name):
            load(tmp_path / name, data[:size])


REFUSED = [
    ("a.obj", obj(TRIANGLE, [[0, 1, 2]]) + b"f 1 2", "cut off"),
    ("a.obj", obj(TRIANGLE, [[0, 1, 3]]), "not there"),
    ("a.obj", obj(TRIANGLE, []) + b"f 0 1 2\n", "not there"),
    ("a.obj", obj(TRIANGLE, []) + b"f -4 -2 -1\n", "not there"),
    ("a.obj", obj(TRIANGLE, []) + b"f 1 2 x\n", "vertex number"),
    ("a.obj", b"v 0,5 1 1\n" + obj(*MIXED), "not three numbers"),
    ("a.obj", obj(*MIXED) + b"surf 0 1 0 1 1 2 3 4\n", "free-form"),
    ("a.obj", obj(*MIXED).decode().encode("utf-16"), "UTF-16"),
    ("a.off", b"4" + off(*MIXED), "4OFF"),
    ("a.off", off(*MIXED).replace(b"5 3 0", b"5 nan 0"), "NaN"),
    ("a.off", b"OFF BINARY\n" + struct.pack(">3i9f5i", 3, 1, 0, *range(9), 3, 0, 1, 2, 0), "big-"),
    ("a.ply", ply(*MIXED).replace(b"element face", b"element tristrips"), "tristrips"),
    ("a.ply", ply(*MIXED).replace(b"face 3", b"face 2"), "more values"),
    ("a.ply", ply(*MIXED).replace(b"float z", b"float w"), "no property z"),
    ("a.ply", ply(*MIXED, "binary_big_endian")[:-1], "cut off"),
    ("a.stl", text_stl([TRIANGLE]) + text_stl([TRIANGLE])[:-20], "cut off"),
    ("a.stl", text_stl([[*TRIANGLE, (1, 1, 0)]] * 3), "must be triangles"),
]


@pytest.mark.parametrize(("name", "data", "cause"), REFUSED, ids=[case[2] for case in REFUSED])
def test_what_cannot_be_read_is_named(tmp_path, name, data, cause):
    with pytest.raises(DataError, match=f"{name}: .*{cause}"):
        load(tmp_path / name, data)


@pytest.mark.parametrize("header", ["OFF\n4 2 0\n", "OFF\n4\n2\n0\n", "OFF 4 2 0 ", "OFF\n4 2\n"])
def test_off_headers_and_a_face_too_many(tmp_path, header):
    text = f"{header}0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n3 0 2 3\n"
    (tmp_path / "a.off").write_text(text)
    mesh = meshes.load(tmp_path / "a.off")
    assert (mesh.vertices[2].tolist(), mesh.faces.tolist()) == ([1, 1, 0], [[0, 1, 2], [0, 2, 3]])
    (tmp_path / "a.off").write_text(f"{text}3 1 2 3\n")
    with pytest.raises(DataError, match="more faces than the 2"):
        meshes.load(tmp_path / "a.off")


def test_an_obj_that_was_copied_from_a_web_page(tmp_path):
    path = tmp_path / "a.obj"
    path.write_bytes("v 0 0 0\xa0\nv 1\xa00 0\nv 0 1 0\nf 1 2 3\n".encode())
    assert meshes.load(path).vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
