// Method dss2016: the nearest point in the voxel's own cell, else in 3³ cells, else in 5³.
#pragma once

#include "voxel.h"

namespace dss {

template <class F>
struct Cell {
  decltype(to_int(F{})) x, y, z;
  decltype(F{} < F{}) worth_searching;
};

// The cell of the voxel at p. Clears view.in_view outside the grid, where the method gives 0.
template <class Lanes, class F>
DSS_INLINE Cell<F> locate_cell(const Header& scene, const Point<F>& p, Projection<F>& view) {
  const CellGrid& g = scene.grid;
  const F x = round_down((p.x - g.origin[0]) / g.size);
  const F y = round_down((p.y - g.origin[1]) / g.size);
  const F z = round_down((p.z - g.origin[2]) / g.size);
  view.in_view = view.in_view & (x >= 0.f) & (y >= 0.f) & (z >= 0.f) & (x <= float(g.dims[0])) &
                 (y <= float(g.dims[1])) & (z <= float(g.dims[2]));
  Cell<F> cell{to_int(view.in_view ? x : F{}), to_int(view.in_view ? y : F{}),
               to_int(view.in_view ? z : F{}), view.in_view};
  if (Lanes::any(view.in_view)) {
    const auto number = (cell.x * g.dims[1] + cell.y) * g.dims[2] + cell.z;
    const auto word = Lanes::gather(scene.at<int32_t>(scene.nearby), number >> 5, view.in_view);
    cell.worth_searching = (word >> (number & 31) & 1) != 0;
  }
  return cell;
}

// The squared distance to q, or infinity where the method passes q over: it compares all three
// offsets with the x cap.
template <class F>
DSS_INLINE F member_distance(const Point<F>& p, const Point<F>& q, float x_step) {
  const F x = absolute(p.x - q.x), y = absolute(p.y - q.y), z = absolute(p.z - q.z);
  return lesser(lesser(x, y), z) < 2 * x_step ? length_squared(x, y, z) : all<F>(INFINITY);
}

// The key of the pixel found, or kNoPixel. `scan.add(first, last)` looks at a run of members,
// and `scan.nearest()` gives the first of the nearest so far, or -1.
template <class Scan>
DSS_INLINE int32_t search_cells(const Header& scene, int x, int y, int z, Scan scan) {
  const int32_t* dims = scene.grid.dims;
  const Occupancy* occupancy = scene.at<Occupancy>(scene.occupancy);
  const int32_t* starts = scene.at<int32_t>(scene.starts);
  auto occupied_before = [&](uint32_t cell) {
    const Occupancy word = occupancy[cell / 32];
    return word.before + count_bits(word.bits & ((1u << cell % 32) - 1));
  };
  for (int r = 0; r <= 2; ++r) {
    const int z_first = greater(z - r, 0), z_last = lesser(z + r + 1, dims[2]);
    bool scanned = false;
    for (int i = greater(x - r, 0); i < lesser(x + r + 1, dims[0]); ++i) {
      for (int j = greater(y - r, 0); j < lesser(y + r + 1, dims[1]); ++j) {
        // Cells that differ only in z have their members in one run.
        const int column = (i * dims[1] + j) * dims[2];
        const int first = occupied_before(column + z_first);
        const int last = occupied_before(column + z_last);
        if (first < last) {
          scan.add(starts[first], starts[last]);
          scanned = true;
        }
      }
    }
    const int member = scanned ? scan.nearest() : -1;
    if (member >= 0) {
      return scene.at<int32_t>(scene.member_points)[3 * scene.member_stride() + member];
    }
  }
  return kNoPixel;
}

}  // namespace dss
