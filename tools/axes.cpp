#include "tools/axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

Axis parse_axis(std::string_view argument) {
  const std::size_t equals = argument.find('=');
  const std::string_view shown = argument.substr(0, 80);
  if (equals == std::string_view::npos || equals == 0) {
    throw InvalidArgument(fmt::format("expected NAME=VALUE or NAME=V1,V2, but got {:?}", shown));
  }
  Axis axis{std::string(argument.substr(0, equals)), {}};
  std::set<std::string> seen;
  for (std::size_t start = equals + 1; start <= argument.size();) {
    const std::size_t end = std::min(argument.find(',', start), argument.size());
    if (end == start) throw InvalidArgument(fmt::format("{:?} has an empty value", shown));
    try {
      const Value value = Value::parse(argument.substr(start, end - start));
      if (seen.insert(value.text()).second) axis.values.push_back(value);
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(fmt::format("in {:?}: {}", shown, error.what()));
    }
    start = end + 1;
  }
  return axis;
}

bool has_axis(const Axes& axes, std::string_view name) {
  return std::any_of(axes.begin(), axes.end(), [&](const Axis& axis) { return axis.name == name; });
}

std::size_t count_combinations(const Axes& axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.values.size());
  if (count > max_combinations) {
    throw InvalidArgument(
        fmt::format("the cross product has {:.0f} combinations, but at most {} are allowed", count,
                    max_combinations));
  }
  return static_cast<std::size_t>(count);
}

Parameters combination(const Axes& axes, std::size_t index) {
  Parameters parameters;
  std::for_each(axes.rbegin(), axes.rend(), [&](const Axis& axis) {
    parameters.emplace(axis.name, axis.values[index % axis.values.size()]);
    index /= axis.values.size();
  });
  return parameters;
}

}  // namespace

Axes parse_axes(std::span<const std::string> arguments) {
  Axes axes;
  for (const std::string& argument : arguments) {
    Axis axis = parse_axis(argument);
    if (has_axis(axes, axis.name)) {
      throw InvalidArgument(
          fmt::format("{:?} is given twice; list its values once, as NAME=V1,V2", axis.name));
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

Sweep expand(const Schema& schema, const Axes& given, const Axes& defaults) {
  Axes axes = given;
  std::copy_if(defaults.begin(), defaults.end(), std::back_inserter(axes),
               [&](const Axis& axis) { return !has_axis(given, axis.name); });
  const std::size_t count = count_combinations(axes);

  Sweep sweep;
  std::set<std::string> used;
  std::map<std::string, std::string> ruled_out;  // By NAME=VALUE, the first reason.
  for (std::size_t index = 0; index < count; ++index) {
    Parameters complete = schema.with_defaults(combination(axes, index));
    const auto violation = schema.violation(complete);
    for (const Axis& axis : given) {
      const std::string choice = axis.name + '=' + complete.at(axis.name).text();
      if (violation) {
        ruled_out.emplace(choice, *violation);
      } else {
        used.insert(choice);
      }
    }
    if (!violation) sweep.cases.push_back(std::move(complete));
  }
  for (const auto& [choice, reason] : ruled_out) {
    if (!used.contains(choice)) throw InvalidArgument(reason);
  }
  sweep.skipped = count - sweep.cases.size();
  return sweep;
}

}  // namespace warpkiln::tools
