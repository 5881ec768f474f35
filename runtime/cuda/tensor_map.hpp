#pragma once

#include <array>
#include <cstdint>

#include "args/tensor_map.hpp"

namespace warpkiln {

/// Bytes in GPU memory, and the boxes that TMA loads of them. The innermost axis comes first.
struct BoxLayout {
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;  ///< A multiple of 16, below 2^40; 1 for the innermost.
    unsigned box;
  };

  const void* data;
  unsigned rank;
  std::array<Axis, 5> axes;
};

constexpr std::int64_t max_box_stride = (std::int64_t{1} << 40) - 1;

/// With the 128-byte swizzle that wgmma reads. Needs a current context.
device::TensorMap encode_tensor_map(const BoxLayout& layout);

}  // namespace warpkiln
