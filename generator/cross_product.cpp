#include "generator/cross_product.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "warpkiln/errors.hpp"

namespace warpkiln {

bool has_axis(std::span<const Axis> axes, std::string_view name) {
  return std::ranges::any_of(axes, [&](const Axis& axis) { return axis.name == name; });
}

std::vector<Axis> with_default_axes(std::span<const Axis> given, std::span<const Axis> defaults) {
  std::vector<Axis> axes(given.begin(), given.end());
  std::ranges::copy_if(defaults, std::back_inserter(axes),
                       [&](const Axis& axis) { return !has_axis(given, axis.name); });
  return axes;
}

std::vector<Parameters> cross_product(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.values.size());
  if (count > max_combinations) {
    throw InvalidArgument(
        fmt::format("the cross product has {:.0f} combinations, but at most {} are allowed", count,
                    max_combinations));
  }
  std::vector<Parameters> combinations(static_cast<std::size_t>(count));
  std::size_t run = combinations.size();
  for (const Axis& axis : axes) {
    if (run == 0) break;
    run /= axis.values.size();
    for (std::size_t i = 0; i < combinations.size(); ++i) {
      combinations[i].emplace(axis.name, axis.values[i / run % axis.values.size()]);
    }
  }
  return combinations;
}

Parameters merged(const Parameters& base, Parameters changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

}  // namespace warpkiln
