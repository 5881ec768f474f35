#pragma once

#include "args/quant_args.hpp"
#include "device/identifier.cuh"
#include "device/types.cuh"

namespace warpkiln::device {

/// Writes the scale of one group, in a row of `Groups` groups.
template <Identifier Layout, u32 Groups>
WARPKILN_DEVICE void store_scale(const StridedRows& scales, u32 expert, u32 row, u32 group,
                                 float scale) {
  float* const slab = static_cast<float*>(scales.data) + expert * scales.expert_stride;
  if constexpr (Layout == "row_major") {
    slab[row * scales.stride + group] = scale;
  } else if constexpr (Layout == "col_major") {
    slab[group * scales.stride + row] = scale;
  } else {
    static_assert(Layout == "packed");
    u8* const word = reinterpret_cast<u8*>(slab + group / 4 * scales.stride + row);
    word[group % 4] = static_cast<u8>(bit_cast<u32>(scale) >> 23);
    if (group == Groups - 1) {
#pragma unroll
      for (u32 spare = (Groups - 1) % 4 + 1; spare < 4; ++spare) word[spare] = 0;
    }
  }
}

}  // namespace warpkiln::device
