"""The protocol buffers of Caffe and Caffe2 that image databases hold."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading
from dss_core.formats import numeric

# The values of TensorProto.data_type.
FLOAT, INT32, BYTE, STRING, INT64 = 1, 2, 3, 4, 10

# Only the fields that are used: name, number, and type with "*" if repeated, "**" if packed too.
_MESSAGES = {
    "Datum": [
        ("channels", 1, "int32"),
        ("height", 2, "int32"),
        ("width", 3, "int32"),
        ("data", 4, "bytes"),
        ("label", 5, "int32"),
        ("float_data", 6, "float*"),
        ("encoded", 7, "bool"),
    ],
    "BlobShape": [("dim", 1, "int64**")],
    "BlobProto": [
        ("num", 1, "int32"),
        ("channels", 2, "int32"),
        ("height", 3, "int32"),
        ("width", 4, "int32"),
        ("data", 5, "float**"),
        ("shape", 7, "BlobShape"),
        ("double_data", 8, "double**"),
    ],
    "TensorProto": [
        ("dims", 1, "int64*"),
        ("data_type", 2, "int32"),
        ("float_data", 3, "float**"),
        ("int32_data", 4, "int32**"),
        ("byte_data", 5, "bytes"),
        ("string_data", 6, "bytes*"),
        ("name", 7, "string"),
        ("int64_data", 10, "int64**"),
    ],
    "TensorProtos": [("protos", 1, "TensorProto*")],
}


def _classes() -> dict[str, Any]:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", syntax="proto2")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, number, written in fields:
            kind = written.rstrip("*")
            label = Field.LABEL_REPEATED if "*" in written else Field.LABEL_OPTIONAL
            field = described.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type = Field.TYPE_MESSAGE
                field.type_name = f".{kind}"
            else:
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
            if written.endswith("**"):
                field.options.packed = True
            if name == "data_type":
                field.default_value = str(FLOAT)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        for name in _MESSAGES
    }


MESSAGES = _classes()
_NUMBERS = {
    FLOAT: ("float_data", np.float32),
    INT32: ("int32_data", np.int32),
    INT64: ("int64_data", np.int64),
}

Image = bytes | Array  # encoded, or BGR or grey [H, W, C]


def _parse(message: str, data: bytes) -> Any:
    try:
        return MESSAGES[message].FromString(data)
    except DecodeError:
        raise ValueError(f"it is not a whole {message}") from None


def _shaped(values: Array, shape: Sequence[int], channels: int) -> Array:
    if channels not in (1, 3) or min(shape) < 1 or values.size != math.prod(shape):
        raise ValueError(
            f"its {values.size} values are not a grey or colour image of {list(shape)}"
        )
    return values.reshape(shape)


def is_tensor_protos(record: bytes) -> bool:
    """Tell TensorProtos from Datum by the first tag: only in the former is field 1 a message."""
    return record[:1] == b"\x0a"


def read_datum(record: bytes) -> tuple[Image, list[Array]]:
    """A Datum's image, and a list of one array, its int32 label [1]."""
    datum = _parse("Datum", record)
    image: Image = datum.data
    if not datum.encoded:
        values = np.frombuffer(image, np.uint8) if image else np.array(datum.float_data, np.float32)
        shape = (datum.channels, datum.height, datum.width)
        image = _shaped(values, shape, datum.channels).transpose(1, 2, 0)
    return image, [np.array([datum.label], np.int32)]


def write_datum(image: Image, label: int) -> bytes:
    if isinstance(image, bytes):
        return MESSAGES["Datum"](data=image, label=label, encoded=True).SerializeToString()
    height, width, channels = image.shape
    data = image.transpose(2, 0, 1).tobytes()
    return MESSAGES["Datum"](
        channels=channels, height=height, width=width, data=data, label=label
    ).SerializeToString()


def read_tensor_protos(record: bytes) -> tuple[Image, list[Array]]:
    """A TensorProtos record's image, and the flat arrays after it; the first is the label."""
    protos = _parse("TensorProtos", record).protos
    if len(protos) < 2 or any(proto.data_type not in _NUMBERS for proto in protos[1:]):
        raise ValueError("it is not a TensorProtos of an image and then float or integer arrays")
    first = protos[0]
    arrays = []
    for proto in protos[1:]:
        field, dtype = _NUMBERS[proto.data_type]
        arrays.append(np.array(getattr(proto, field)[:], dtype))
    if first.data_type == STRING and len(first.string_data) == 1:
        return first.string_data[0], arrays
    if first.data_type != BYTE or len(first.dims) not in (2, 3):
        raise ValueError(
            "its first tensor is neither one encoded image nor bytes [H, W] or [H, W, C]"
        )
    shape = [*first.dims, 1][:3]
    return _shaped(np.frombuffer(first.byte_data, np.uint8), shape, shape[2]), arrays


def write_tensor_protos(image: Image, arrays: Sequence[Array]) -> bytes:
    """A record of an image and float32, int32 or int64 `arrays`, the first being the label."""
    record = MESSAGES["TensorProtos"]()
    if isinstance(image, bytes):
        record.protos.add(data_type=STRING, string_data=[image])
    else:
        record.protos.add(data_type=BYTE, dims=image.shape, byte_data=image.tobytes())
    kinds = {np.dtype(dtype): (kind, field) for kind, (field, dtype) in _NUMBERS.items()}
    for array in arrays:
        kind, field = kinds[array.dtype]
        record.protos.add(data_type=kind, dims=[array.size], **{field: array.ravel().tolist()})
    return record.SerializeToString()


def read_mean(path: StrPath) -> Array:
    """float32 [C, H, W], from Caffe's BlobProto, or `.npy` of that shape or [C]."""
    with reading(path):
        if Path(path).suffix == ".npy":
            values = numeric.read_npy(path)
            shape = [*values.shape, 1, 1][:3] if values.ndim == 1 else values.shape[-3:]
        else:
            blob = _parse("BlobProto", Path(path).read_bytes())
            values = np.array((blob.data or blob.double_data)[:])
            shape = blob.shape.dim[-3:] or [blob.channels, blob.height, blob.width]
        if len(shape) != 3 or not np.isfinite(values).all():
            raise ValueError("a mean must be finite, and of shape [C, H, W] or [C]")
        return _shaped(values, shape, shape[0]).astype(np.float32)


def write_mean(path: StrPath, mean: Array) -> None:
    channels, height, width = mean.shape
    blob = MESSAGES["BlobProto"](
        num=1, channels=channels, height=height, width=width, data=mean.ravel().tolist()
    )
    Path(path).write_bytes(blob.SerializeToString())
