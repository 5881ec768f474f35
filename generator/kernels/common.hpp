#pragma once

#include <string>

#include "generator/schema.hpp"

// What several kernels declare alike.
namespace warpkiln {

/// A multiple of 128.
ParameterSpec width_parameter(std::string name, std::string summary, int default_width);

ParameterSpec scale_format_parameter(
    std::string summary = "absmax / 448, or that rounded up to a power of two");

ParameterSpec scale_layout_parameter(std::string summary = "how the scales lie in memory");

ParameterSpec grid_mode_parameter(std::string summary);

/// For a kernel that writes scales of SCALE_FORMAT in SCALE_LAYOUT.
Constraint packed_needs_ue8m0();

constexpr int max_width = 131072;

struct Geometry {
  unsigned grid;
  unsigned threads;
  unsigned shared_bytes;
};

}  // namespace warpkiln
