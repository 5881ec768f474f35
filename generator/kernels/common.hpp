#pragma once

#include <string>

#include "generator/schema.hpp"

// What several kernels declare alike.
namespace warpkiln {

/// A multiple of 128.
ParameterSpec width_parameter(std::string name, std::string summary, int default_width);

/// H.
ParameterSpec token_width_parameter(int default_width = 4096);

/// D.
ParameterSpec expert_width_parameter(int default_width = 2048);

ParameterSpec experts_parameter(int default_experts = 256);

ParameterSpec top_k_parameter(int default_top_k = 6);

ParameterSpec id_type_parameter();

bool has_wide_ids_in(const Parameters& resolved);

/// Whether the tokens are bf16 or fp8.
ParameterSpec input_parameter();

ParameterSpec scale_format_parameter(
    std::string summary = "absmax / 448, or that rounded up to a power of two");

ParameterSpec scale_layout_parameter(std::string summary = "how the scales lie in memory");

ParameterSpec grid_mode_parameter(std::string summary);

/// For a kernel that writes scales of SCALE_FORMAT in SCALE_LAYOUT.
Constraint packed_needs_ue8m0();

constexpr int max_width = 131072;
constexpr int max_top_k = 24;
/// Of the sorted layout.
constexpr int max_block_size = 256;

struct Geometry {
  unsigned grid;
  unsigned threads;
  unsigned shared_bytes;
};

}  // namespace warpkiln
