#include "warpkiln/formats.hpp"

#include <fmt/format.h>

#include "generator/format_names.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

template <typename Enum>
std::string_view name_in(std::span<const std::string_view> names, std::string_view type,
                         Enum choice) {
  const auto index = static_cast<std::size_t>(choice);
  if (index >= names.size()) {
    throw InvalidArgument(fmt::format("{} is not a {}", static_cast<int>(choice), type));
  }
  return names[index];
}

}  // namespace

std::string_view name_of(ScaleFormat format) {
  return name_in(scale_format_names, "ScaleFormat", format);
}

std::string_view name_of(ScaleLayout layout) {
  return name_in(scale_layout_names, "ScaleLayout", layout);
}

std::string_view name_of(GridMode mode) { return name_in(grid_mode_names, "GridMode", mode); }

std::string_view name_of(VLayout layout) { return name_in(v_layout_names, "VLayout", layout); }

}  // namespace warpkiln
