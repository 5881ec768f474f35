#pragma once

#include <cstdint>

#include "args/pair_args.hpp"
#include "generator/kernels/common.hpp"

namespace warpkiln {

/// Resolved parameters, typed.
struct GemvConfig {
  bool is_up;
  int h;
  int d;
  int top_k;
  int warps;

  static GemvConfig from(const Parameters& resolved);
};

Geometry gemv_geometry(const GemvConfig& config, std::int64_t tokens);

}  // namespace warpkiln
