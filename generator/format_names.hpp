#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "generator/schema.hpp"
#include "warpkiln/formats.hpp"

namespace warpkiln {

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 2> scale_format_names{"fp32", "ue8m0"};
inline constexpr std::array<std::string_view, 3> scale_layout_names{"row_major", "col_major",
                                                                    "packed"};
inline constexpr std::array<std::string_view, 2> grid_mode_names{"padded", "persistent"};
inline constexpr std::array<std::string_view, 2> v_layout_names{"plain", "permuted"};

/// The enumerator that a resolved parameter names.
template <typename Enum>
Enum choice_of(const Parameters& parameters, std::string_view parameter,
               std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, identifier_of(parameters, parameter));
  return static_cast<Enum>(found - names.begin());
}

inline ScaleFormat scale_format_of(const Parameters& parameters) {
  return choice_of<ScaleFormat>(parameters, "SCALE_FORMAT", scale_format_names);
}

inline ScaleLayout scale_layout_of(const Parameters& parameters) {
  return choice_of<ScaleLayout>(parameters, "SCALE_LAYOUT", scale_layout_names);
}

inline GridMode grid_mode_of(const Parameters& parameters) {
  return choice_of<GridMode>(parameters, "GRID_MODE", grid_mode_names);
}

inline VLayout v_layout_of(const Parameters& parameters) {
  return choice_of<VLayout>(parameters, "V_LAYOUT", v_layout_names);
}

}  // namespace warpkiln
