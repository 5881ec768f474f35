#pragma once

namespace warpkiln::device {

/// A CUtensorMap. Pass it inside a __grid_constant__ argument.
struct alignas(128) TensorMap {
  unsigned char bytes[128];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array
};

}  // namespace warpkiln::device
