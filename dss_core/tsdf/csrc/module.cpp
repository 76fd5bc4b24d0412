// The Python module. It checks what memory safety needs; dss_core.tsdf checks the rest.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "backends.h"
#include "packer.h"
#include "window.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace dss {

#ifndef DSS_WITH_CUDA
constexpr char kNoCuda[] = "dss_core was built without CUDA: reinstall it with nvcc on the PATH";
void prepare_cuda(const PackedScenes&, const SceneInput*, int, uintptr_t) {
  throw std::runtime_error(kNoCuda);
}
void encode_cuda(const Batch&, int, uintptr_t) { throw std::runtime_error(kNoCuda); }
#endif

namespace {

template <class T, nb::ssize_t... shape>
using Array = nb::ndarray<T, nb::shape<shape...>, nb::c_contig>;
template <class T, nb::ssize_t... shape>
using HostArray = nb::ndarray<T, nb::shape<shape...>, nb::c_contig, nb::device::cpu>;
using Numbers = HostArray<const int32_t, -1>;
using Pixels = nb::ndarray<const uint8_t, nb::ndim<3>, nb::device::cpu>;  // [row][column][byte]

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

Camera make_camera(int height, int width, std::array<float, 9> R, std::array<float, 4> intrinsics) {
  require(height > 0 && width > 0 && height <= kMaxSide && width <= kMaxSide, "bad image size");
  const auto [fx, fy, cx, cy] = intrinsics;
  Camera camera{{}, fx, fy, cx, cy, 1 / fx, 1 / fy, {0, 0, width, height, 0, kMaxDepth}};
  std::copy(R.begin(), R.end(), camera.R);
  return camera;
}

// The camera with the window that `boxes` need. Only a search looks beyond a voxel's own pixel.
Camera narrowed(Camera camera, HostArray<const float, -1, 15> boxes, bool searched) {
  camera.window = window_of_boxes(camera, boxes.data(), boxes.shape(0), searched ? kReach : 0);
  return camera;
}

// The cell index: dims, origin, cell size, and CellIndex.runs().
using Cells = std::tuple<std::array<int, 3>, std::array<float, 3>, float, Numbers, Numbers, Numbers>;

CellGrid cell_grid(const Cells& index) {
  const auto& [dims, origin, size, cells, starts, members] = index;
  require(dims[0] >= 0 && dims[1] >= 0 && dims[2] >= 0 &&
              (dims[0] + 2.) * (dims[1] + 2.) * (dims[2] + 2.) < INT32_MAX,
          "the cell grid is too large");
  require(starts.size() == cells.size() + 1 && starts.size() < INT32_MAX &&
              members.size() <= kMaxSide * kMaxSide,
          "bad cell index");
  return {{dims[0], dims[1], dims[2]}, {origin[0], origin[1], origin[2]}, size,
          int32_t(cells.size()), int32_t(members.size()), 0};
}

Image image_of(const Pixels& pixels, const Window& window) {
  require(int64_t(pixels.shape(0)) == window.height && int64_t(pixels.shape(1)) == window.width &&
              pixels.stride(2) == 1,
          "an image does not match the window");
  return {pixels.data(), pixels.stride(0), pixels.stride(1), int32_t(pixels.shape(2))};
}

// The input for a camera's window of a scene. It keeps its arrays alive.
struct Crop {
  Pixels depth;
  std::optional<Pixels> rgb;
  std::optional<Cells> index;
  SceneInput input{};

  Crop(const Camera& camera, int search, Pixels depth, std::optional<Pixels> rgb, std::optional<Cells> index)
      : depth(depth), rgb(rgb), index(index) {
    require(search >= kNoSearch && search <= kCellSearch, "unknown search");
    require(depth.shape(2) == 2 || depth.shape(2) == 4, "depth must be uint16 or float32");
    require(!rgb || rgb->shape(2) == 3, "colour must be three bytes");
    input.depth = image_of(depth, camera.window);
    if (rgb) input.rgb = image_of(*rgb, camera.window);
    CellGrid grid{};
    if (search == kCellSearch) {
      require(index && camera.window.left == 0 && camera.window.top == 0,
              "dss2016 needs the whole image and its index");
      grid = cell_grid(*index);
      input.cells = std::get<3>(*index).data();
      input.starts = std::get<4>(*index).data();
      input.members = std::get<5>(*index).data();
    }
    input.layout = lay_out(camera, rgb.has_value(), Search(search), grid);
  }
};

using Crops = std::vector<const Crop*>;
using Starts = std::vector<int64_t>;  // per crop, its first word among the prepared scenes

std::vector<SceneInput> inputs_of(const Crops& crops) {
  require(!crops.empty() && crops.size() < INT32_MAX, "bad number of scenes");
  std::vector<SceneInput> inputs;
  for (const Crop* crop : crops) {
    require(crop && crop->input.layout.search == crops[0]->input.layout.search,
            "the scenes must share a method");
    inputs.push_back(crop->input);
  }
  return inputs;
}

int64_t packed_bytes(const Crops& crops) { return Packer(inputs_of(crops)).bytes(); }

void pack(HostArray<uint8_t, -1> out, const Crops& crops, const Starts& starts, int threads) {
  Packer packer(inputs_of(crops));
  require(int64_t(out.size()) >= packer.bytes() && is_aligned(out.data()), "bad output");
  require(starts.size() == crops.size(), "each scene needs a start");
  nb::gil_scoped_release released;
  packer.pack(out.data(), starts, threads);
}

// A GPU reads `packed`, which is what pack() made of the same crops and starts.
void prepare(Array<int32_t, -1, -1> out, std::optional<Array<const uint8_t, -1>> packed,
             const Crops& crops, const Starts& starts, int threads, uintptr_t stream) {
  const bool gpu = packed ? on_gpu(out, *packed) : on_gpu(out);
  std::vector<SceneInput> inputs = inputs_of(crops);
  require(packed ? int64_t(packed->size()) >= packed_bytes(crops) && is_aligned(packed->data()) : !gpu,
          "the scenes are not packed");
  require(starts.size() == crops.size() && is_aligned(out.data()), "bad output");
  uint32_t* prepared = reinterpret_cast<uint32_t*>(out.data());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(starts[i] >= 0 && starts[i] % 4 == 0 && starts[i] <= int64_t(out.size()) - inputs[i].layout.words,
            "a scene does not fit the output");
    inputs[i].out = prepared + starts[i];
  }
  const PackedScenes scenes{packed ? packed->data() : nullptr, prepared, int32_t(inputs.size())};
  nb::gil_scoped_release released;
  if (gpu) return prepare_cuda(scenes, inputs.data(), out.device_id(), stream);
  for (int i = 0; i < scenes.count; ++i) prepare_cpu(packed ? scenes[i] : inputs[i], threads);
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
  nb::class_<dss::Window>(m, "Window")
      .def_ro("left", &dss::Window::left)
      .def_ro("top", &dss::Window::top)
      .def_ro("width", &dss::Window::width)
      .def_ro("height", &dss::Window::height);
  nb::class_<dss::Camera>(m, "Camera").def_ro("window", &dss::Camera::window).def("narrowed", dss::narrowed);
  m.def("camera", dss::make_camera);
  nb::class_<dss::Crop>(m, "Crop")
      .def(nb::init<const dss::Camera&, int, dss::Pixels, std::optional<dss::Pixels>,
                    std::optional<dss::Cells>>(),
           "camera"_a, "search"_a, "depth"_a, "rgb"_a.none(), "index"_a.none())
      .def_prop_ro("words", [](const dss::Crop& crop) { return crop.input.layout.words; });
  m.def("packed_bytes", dss::packed_bytes);
  m.def("pack", dss::pack, "out"_a.noconvert(), "crops"_a, "starts"_a, "threads"_a);
  m.def("prepare", dss::prepare, "out"_a.noconvert(), "packed"_a.none(), "crops"_a, "starts"_a,
        "threads"_a, "stream"_a);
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
