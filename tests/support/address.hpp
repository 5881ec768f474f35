#pragma once

#include <bit>
#include <cstdint>

namespace warpkiln::testing {

/// Planning a launch never follows a pointer, so its tensors need no memory.
inline const void* address(std::uintptr_t region, std::uintptr_t offset = 0) {
  return std::bit_cast<const void*>((region << 44) + offset);
}

}  // namespace warpkiln::testing
