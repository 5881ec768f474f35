#pragma once

#include <cstdint>

#include "args/quant_args.hpp"
#include "generator/arithmetic.hpp"
#include "warpkiln/tensor.hpp"

namespace warpkiln {

/// The scales of one row of `d` values.
struct ScaleColumns {
  DType dtype;
  std::int64_t count;

  static constexpr ScaleColumns of(std::int64_t d, ScaleLayout layout) {
    const std::int64_t groups = d / device::group_size;
    if (layout == ScaleLayout::packed) return {DType::int32, ceil_div(groups, 4)};
    return {DType::fp32, groups};
  }
};

}  // namespace warpkiln
