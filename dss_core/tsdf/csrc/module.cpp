// The Python module. It checks what memory safety needs; dss_core.tsdf checks the rest.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <stdexcept>

#include "backends.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace dss {

#ifndef DSS_WITH_CUDA
constexpr char kNoCuda[] = "dss_core was built without CUDA: reinstall it with nvcc on the PATH";
void prepare_cuda(const SceneInput&, int, uintptr_t) { throw std::runtime_error(kNoCuda); }
void encode_cuda(const Batch&, int, uintptr_t) { throw std::runtime_error(kNoCuda); }
#endif

namespace {

template <class T, nb::ssize_t... shape>
using Array = nb::ndarray<T, nb::shape<shape...>, nb::c_contig>;
using Numbers = std::optional<Array<const int32_t, -1>>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class First, class... Rest>
bool on_gpu(const First& first, const Rest&... rest) {
  require(((rest.device_type() == first.device_type() && rest.device_id() == first.device_id()) && ...),
          "all arrays must be on one device");
  require(first.device_type() == nb::device::cpu::value ||
              first.device_type() == nb::device::cuda::value,
          "only the CPU and CUDA devices are supported");
  return first.device_type() == nb::device::cuda::value;
}

bool is_aligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 16 == 0; }

Header make_layout(int height, int width, std::array<float, 9> R, std::array<float, 4> intrinsics,
                   bool color, int search, std::array<int, 3> dims, std::array<float, 3> origin,
                   float cell, int occupied, int members) {
  require(height > 0 && width > 0 && height <= kMaxSide && width <= kMaxSide, "bad image size");
  require(search >= kNoSearch && search <= kCellSearch, "unknown search");
  require(dims[0] >= 0 && dims[1] >= 0 && dims[2] >= 0 &&
              (dims[0] + 2.) * (dims[1] + 2.) * (dims[2] + 2.) < INT32_MAX,
          "the cell grid is too large");
  require(occupied >= 0 && members >= 0 && members <= kMaxSide * kMaxSide, "bad cell index");
  const auto [fx, fy, cx, cy] = intrinsics;
  Camera camera{{}, fx, fy, cx, cy, 1 / fx, 1 / fy, height, width};
  std::copy(R.begin(), R.end(), camera.R);
  return lay_out(camera, color, Search(search),
                 {{dims[0], dims[1], dims[2]}, {origin[0], origin[1], origin[2]}, cell, occupied,
                  members, 0});
}

void prepare(Array<int32_t, -1> out, const Header& layout, Array<const float, -1, -1> depth,
             std::optional<Array<const uint8_t, -1, -1, 3>> rgb, Numbers cells, Numbers starts,
             Numbers members, int threads, uintptr_t stream) {
  const bool gpu = on_gpu(out, depth);
  const size_t pixels = size_t(layout.camera.height) * layout.camera.width;
  auto data = [&](const auto& array, size_t size) {
    require(array && array->size() == size, "an array does not match the layout");
    on_gpu(out, *array);
    return array->data();
  };
  require(int64_t(out.size()) >= layout.words && is_aligned(out.data()), "bad output");
  SceneInput input{layout, reinterpret_cast<uint32_t*>(out.data()),
                   data(std::optional(depth), pixels), layout.color ? data(rgb, 3 * pixels) : nullptr};
  if (layout.search == kCellSearch) {
    input.cells = data(cells, layout.grid.occupied);
    input.starts = data(starts, layout.grid.occupied + 1);
    input.members = data(members, layout.grid.members);
  }
  nb::gil_scoped_release released;
  gpu ? prepare_cuda(input, out.device_id(), stream) : prepare_cpu(input, threads);
}

void encode(nb::ndarray<nb::ndim<5>, nb::c_contig> out, Array<const int32_t, -1, -1> scenes,
            Array<const float, -1, 15> boxes, Array<const int64_t, -1> scene_index, int encoding,
            bool dss2016, float scale, int threads, uintptr_t stream) {
  const bool gpu = on_gpu(out, scenes, boxes, scene_index);
  const nb::dlpack::dtype type = out.dtype();
  require(type.code == uint8_t(nb::dlpack::dtype_code::Float) && (type.bits == 16 || type.bits == 32),
          "the output must be float16 or float32");
  require(encoding == kProjective || encoding == kProjectiveColor ||
              (encoding >= kDirectional && encoding <= kCloseness),
          "unknown encoding");
  require(out.shape(0) == boxes.shape(0) && scene_index.shape(0) == boxes.shape(0) &&
              int(out.shape(1)) == channel_count(Encoding(encoding)),
          "boxes, scene_index and the output do not match");
  require(is_aligned(scenes.data()) && scenes.shape(1) % 4 == 0 &&
              4 * scenes.shape(1) >= sizeof(Header),
          "scenes is not the data of tsdf.prepare");
  Batch batch{out.data(), reinterpret_cast<const uint32_t*>(scenes.data()), boxes.data(),
              scene_index.data(), int64_t(boxes.shape(0)), int64_t(scenes.shape(0)),
              int64_t(scenes.shape(1)), {}, Encoding(encoding), dss2016, type.bits == 16, scale};
  for (int axis = 0; axis < 3; ++axis) {
    require(out.shape(2 + axis) >= 1 && out.shape(2 + axis) <= kMaxGridSide, "bad grid");
    batch.grid[axis] = out.shape(2 + axis);
  }
  nb::gil_scoped_release released;
  gpu ? encode_cuda(batch, out.device_id(), stream) : encode_cpu(batch, threads);
}

}  // namespace
}  // namespace dss

NB_MODULE(_native, m) {
  nb::class_<dss::Header>(m, "Layout").def_ro("words", &dss::Header::words);
  m.def("layout", dss::make_layout);
  m.def("prepare", dss::prepare, "out"_a.noconvert(), "layout"_a, "depth"_a, "rgb"_a.none(),
        "cells"_a.none(), "starts"_a.none(), "members"_a.none(), "threads"_a, "stream"_a);
  m.def("encode", dss::encode, "out"_a.noconvert(), "scenes"_a.noconvert(), "boxes"_a,
        "scene_index"_a, "encoding"_a, "dss2016"_a, "scale"_a, "threads"_a, "stream"_a);
  m.def("instruction_set", dss::cpu_instruction_set);
#ifdef DSS_SOURCES
  m.attr("sources") = DSS_SOURCES;
#endif
#ifdef DSS_WITH_CUDA
  m.attr("with_cuda") = true;
#else
  m.attr("with_cuda") = false;
#endif
}
