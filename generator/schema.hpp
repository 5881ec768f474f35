#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "warpkiln/parameters.hpp"

namespace warpkiln {

/// The values that a parameter may take.
struct Domain {
  std::string description;  ///< Completes "D must be ...".
  std::function<bool(const Value&)> contains;

  static Domain integers(std::int64_t min, std::int64_t max, std::int64_t multiple_of = 1);
  static Domain one_of(const std::vector<Value>& values);
  static Domain identifiers(std::span<const std::string_view> names);
};

/// A parameter's value when it is left out.
struct Default {
  std::string description;
  /// Sees the parameters that are declared before this one.
  std::function<Value(const Parameters&)> choose;

  static Default fixed(const Value& value);
};

struct ParameterSpec {
  std::string name;
  std::string summary;
  Domain domain;
  Default default_value;
};

/// A rule across parameters that each lie in their domain.
struct Constraint {
  std::string description;
  std::function<bool(const Parameters&)> holds;
};

/// Named parameters with their domains, defaults and constraints. Errors start with `owner`.
struct Schema {
  std::string owner;
  std::vector<ParameterSpec> parameters;
  std::vector<Constraint> constraints{};
  /// Resets a parameter that the others leave without effect, so that one kernel has one key.
  std::function<void(Parameters&)> normalise{};

  /// Throws InvalidArgument for an unknown name or a value outside its domain.
  void check(std::string_view name, const Value& value) const;

  /// Checks each value and adds the defaults. Constraints are not applied.
  Parameters with_defaults(const Parameters& given) const;

  /// The message for the first constraint that complete parameters break.
  std::optional<std::string> violation(const Parameters& complete) const;

  /// Whether complete parameters lie in their domains and break no constraint.
  bool accepts(const Parameters& complete) const;

  /// with_defaults(), and throws InvalidArgument on a violation.
  Parameters resolve(const Parameters& given) const;
};

// Typed access to resolved parameters.
int int_of(const Parameters& parameters, std::string_view name);
const std::string& identifier_of(const Parameters& parameters, std::string_view name);

/// "a, b or c".
std::string alternatives(const std::vector<std::string>& names);

[[noreturn]] void throw_unknown(std::string_view kind, std::string_view name,
                                const std::vector<std::string>& known);

/// The item whose name_of() is `name`, or InvalidArgument with the names that exist.
template <typename Items, typename NameOf>
const auto& find_named(const Items& items, std::string_view name, std::string_view kind,
                       NameOf name_of) {
  for (const auto& item : items) {
    if (std::invoke(name_of, item) == name) return item;
  }
  std::vector<std::string> known;
  known.reserve(std::size(items));
  for (const auto& item : items) known.emplace_back(std::invoke(name_of, item));
  throw_unknown(kind, name, known);
}

}  // namespace warpkiln
