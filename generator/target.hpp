#pragma once

#include <array>
#include <string>
#include <string_view>

namespace warpkiln {

struct Version {
  int major = 0;
  int minor = 0;

  std::string text() const { return std::to_string(major) + '.' + std::to_string(minor); }

  bool operator==(const Version&) const = default;
  bool is_before(const Version& other) const {
    return major != other.major ? major < other.major : minor < other.minor;
  }
};

constexpr Version oldest_cuda{12, 4};

/// A GPU architecture that kernels are compiled for.
struct Target {
  std::string_view name;
  Version compute_capability;
  Version first_cuda;  ///< The oldest NVRTC that can compile for it.
  bool has_pdl;
};

/// The FP8 conversion instructions begin with sm_89.
inline constexpr std::array targets{
    Target{"sm_89", {8, 9}, oldest_cuda, false},
    Target{"sm_90a", {9, 0}, oldest_cuda, true},
    Target{"sm_100a", {10, 0}, {12, 8}, true},
    Target{"sm_120", {12, 0}, {12, 8}, true},
};

/// Throws InvalidArgument for any other name.
const Target& find_target(std::string_view name);

/// Throws Unavailable for a GPU that no target serves.
const Target& target_for(Version compute_capability);

}  // namespace warpkiln
