#pragma once

#include "args/gemm_args.hpp"
#include "device/identifier.cuh"
#include "device/types.cuh"

namespace warpkiln::device {

/// The word that holds the scale of one group.
template <Identifier Layout>
WARPKILN_DEVICE u32* scale_word(const StridedRows& scales, u32 expert, u32 row, u32 group) {
  u32* const slab = static_cast<u32*>(scales.data) + expert * scales.expert_stride;
  if constexpr (Layout == "row_major") {
    return slab + row * scales.stride + group;
  } else {
    static_assert(Layout == "col_major" || Layout == "packed");
    constexpr u32 word_groups = Layout == "packed" ? 4 : 1;
    return slab + group / word_groups * scales.stride + row;
  }
}

template <Identifier Layout>
WARPKILN_DEVICE float scale_in_word(u32 word, u32 group) {
  if constexpr (Layout == "packed") {
    // Byte 0 means 2^-127, which is subnormal.
    word = max((word >> group % 4 * 8 & 0xff) << 23, 1U << 22);
  }
  return bit_cast<float>(word);
}

/// The scale of a group of a row of weights.
WARPKILN_DEVICE const float* block_scale(const BlockScales& scales, u32 expert, u32 row,
                                         u32 group) {
  return scales.data + expert * scales.expert_stride + row / group_size * scales.row_stride +
         group * scales.column_stride;
}

/// Writes the scale of one group, in a row of `Groups` groups.
template <Identifier Layout, u32 Groups>
WARPKILN_DEVICE void store_scale(const StridedRows& scales, u32 expert, u32 row, u32 group,
                                 float scale) {
  u32* const word = scale_word<Layout>(scales, expert, row, group);
  if constexpr (Layout == "packed") {
    u8* const bytes = reinterpret_cast<u8*>(word);
    bytes[group % 4] = static_cast<u8>(bit_cast<u32>(scale) >> 23);
    if (group == Groups - 1) {
#pragma unroll
      for (u32 spare = (Groups - 1) % 4 + 1; spare < 4; ++spare) bytes[spare] = 0;
    }
  } else {
    *word = bit_cast<u32>(scale);
  }
}

}  // namespace warpkiln::device
