"""A pretend GPU, for running the loaders' GPU branches where there is none.

Its tensors lie in ordinary memory, where the CPU's kernels fill them. Like real ones they claim a
CUDA device, refuse NumPy, and refuse to be mixed with tensors of the CPU.
"""

import contextlib
import threading
import weakref
from dataclasses import dataclass, field

import torch
from torch.utils._pytree import tree_leaves, tree_map

from dss_core.tsdf import _native, probe

_empty, _to = torch.empty, torch.Tensor.to


class GpuTensor(torch.Tensor):
    is_cuda, is_cpu = True, False
    device = torch.device("cuda", 0)

    def numpy(self, **_):
        raise TypeError("can't convert a cuda tensor to numpy")

    __array__ = numpy

    def cpu(self):
        with torch._C.DisableTorchFunctionSubclass():
            return self.clone()

    def record_stream(self, stream):
        self.recorded_in = stream

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        with torch._C.DisableTorchFunctionSubclass():
            if len({t.device for t in tensors if t.dim()}) > 1:
                raise RuntimeError(f"{function} got tensors on different devices")
            result = function(*args, **kwargs or {})
            device = next(t.device for t in tensors if isinstance(t, cls))
            return tree_map(lambda value: _on(value, device), result)


def _on(value, device):
    if type(value) is torch.Tensor:
        value = value.as_subclass(GpuTensor)
        value.__dict__["device"] = device
    return value


class Stream:
    cuda_stream = 0

    def synchronize(self):
        pass


@dataclass
class StandIn:
    current: int = 0  # as torch.cuda.set_device chooses it
    streams: list = field(default_factory=list)
    uploads: list = field(default_factory=list)  # of each, whether it was from pinned memory
    launches: int = 0  # of the encoder
    preparations: int = 0  # calls to prepare scenes, each of which is a launch per step


def install(monkeypatch):
    """Make "cuda" work until the test ends. Returns what it has been asked to do."""
    gpu, default, thread, pinned = StandIn(), Stream(), threading.local(), weakref.WeakSet()

    def gpu_named(device):
        if not isinstance(device, str | torch.device) or torch.device(device).type != "cuda":
            return None
        index = torch.device(device).index
        return torch.device("cuda", gpu.current if index is None else index)

    def empty(*shape, device=None, pin_memory=False, **options):
        if target := gpu_named(device):
            return _on(_empty(*shape, **options), target)
        tensor = _empty(*shape, device=device, **options)
        if pin_memory:
            pinned.add(tensor.untyped_storage())
        return tensor

    def to(tensor, *args, **options):
        target = gpu_named(args[0]) if args else None
        if target is None:
            return _to(tensor, *args, **options)
        if tensor.is_cuda:
            return tensor
        gpu.uploads.append(tensor.untyped_storage() in pinned)
        return _on(tensor.clone(), target)

    def new_stream(device):
        gpu.streams.append(Stream())
        return gpu.streams[-1]

    def encode(out, *arguments, native=_native.encode):
        gpu.launches += type(out).__name__ == "PyCapsule"
        native(out, *arguments)

    def prepare(out, *arguments, native=_native.prepare):
        gpu.preparations += type(out).__name__ == "PyCapsule"
        native(out, *arguments)

    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(_native, "with_cuda", True)
    monkeypatch.setattr(_native, "encode", encode)
    monkeypatch.setattr(_native, "prepare", prepare)
    monkeypatch.setattr(probe, "problem", probe.problem.__wrapped__)  # so that nothing is cached
    for name, replacement in {
        "Stream": new_stream,
        "set_stream": lambda stream: setattr(thread, "stream", stream),
        "current_stream": lambda device=None: getattr(thread, "stream", default),
        "device": lambda device: contextlib.nullcontext(),
        "device_count": lambda: 2,
    }.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
    return gpu
