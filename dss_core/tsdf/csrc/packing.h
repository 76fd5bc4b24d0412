// Scenes' inputs in one run of bytes, so that a single copy takes them all to a GPU.
//
// It starts with a PackedScene for each, which gives places in bytes since the run will move.
#pragma once

#include "scene_input.h"

namespace dss {

constexpr int kInputArrays = 5;  // depth, rgb, cells, starts, members

struct PackedScene {
  SceneInput input;  // without its pointers
  int64_t arrays[kInputArrays];
  int64_t out;  // words from the start of all prepared scenes

  DSS_INLINE SceneInput unpack(const uint8_t* packed, uint32_t* prepared) const {
    SceneInput s = input;
    s.out = prepared + out;
    s.depth.corner = packed + arrays[0];
    s.rgb.corner = packed + arrays[1];
    s.cells = reinterpret_cast<const int32_t*>(packed + arrays[2]);
    s.starts = reinterpret_cast<const int32_t*>(packed + arrays[3]);
    s.members = reinterpret_cast<const int32_t*>(packed + arrays[4]);
    return s;
  }
};

// Scenes that share a kind of search, to be prepared together.
struct PackedScenes {
  const uint8_t* packed;
  uint32_t* prepared;
  int32_t count;

  DSS_INLINE SceneInput operator[](int scene) const {
    return reinterpret_cast<const PackedScene*>(packed)[scene].unpack(packed, prepared);
  }
};

}  // namespace dss
