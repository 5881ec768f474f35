#include "generator/schema.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "warpkiln/errors.hpp"

namespace warpkiln {

Domain Domain::integers(std::int64_t min, std::int64_t max, std::int64_t multiple_of) {
  const std::string kind =
      multiple_of == 1 ? "an integer" : fmt::format("a multiple of {}", multiple_of);
  return {fmt::format("{} from {} to {}", kind, min, max), [=](const Value& value) {
            const auto* integer = std::get_if<std::int64_t>(&value.variant());
            return integer != nullptr && *integer >= min && *integer <= max &&
                   *integer % multiple_of == 0;
          }};
}

Domain Domain::one_of(const std::vector<Value>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), std::mem_fn(&Value::text));
  return {alternatives(names),
          [=](const Value& value) { return std::ranges::contains(values, value); }};
}

Domain Domain::identifiers(std::span<const std::string_view> names) {
  return one_of({names.begin(), names.end()});
}

Default Default::fixed(const Value& value) {
  return {value.text(), [=](const Parameters&) { return value; }};
}

void Schema::check(std::string_view name, const Value& value) const {
  const ParameterSpec& spec =
      find_named(parameters, name, owner + " parameter", &ParameterSpec::name);
  if (!spec.domain.contains(value)) {
    throw InvalidArgument(fmt::format("{}: {} is {}, but must be {}", owner, name, value.text(),
                                      spec.domain.description));
  }
}

Parameters Schema::with_defaults(const Parameters& given) const {
  for (const auto& [name, value] : given) check(name, value);
  Parameters complete = given;
  for (const ParameterSpec& spec : parameters) {
    if (!complete.contains(spec.name)) {
      complete.emplace(spec.name, spec.default_value.choose(complete));
    }
  }
  if (normalise) normalise(complete);
  return complete;
}

std::optional<std::string> Schema::violation(const Parameters& complete) const {
  for (const Constraint& constraint : constraints) {
    if (!constraint.holds(complete)) {
      return fmt::format("{}: {}, but got {}", owner, constraint.description, to_string(complete));
    }
  }
  return std::nullopt;
}

bool Schema::accepts(const Parameters& complete) const {
  const auto is_in_domain = [&](const ParameterSpec& spec) {
    return spec.domain.contains(complete.at(spec.name));
  };
  return std::ranges::all_of(parameters, is_in_domain) && !violation(complete);
}

Parameters Schema::resolve(const Parameters& given) const {
  Parameters complete = with_defaults(given);
  if (const auto message = violation(complete)) throw InvalidArgument(*message);
  return complete;
}

int int_of(const Parameters& parameters, std::string_view name) {
  return parameters.at(std::string(name)).as_int();
}

const std::string& identifier_of(const Parameters& parameters, std::string_view name) {
  return std::get<std::string>(parameters.at(std::string(name)).variant());
}

std::string alternatives(const std::vector<std::string>& names) {
  if (names.size() < 2) return fmt::to_string(fmt::join(names, ""));
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

void throw_unknown(std::string_view kind, std::string_view name,
                   const std::vector<std::string>& known) {
  constexpr std::size_t longest_shown = 128;
  throw InvalidArgument(fmt::format("unknown {} {:?}; use {}", kind, name.substr(0, longest_shown),
                                    alternatives(known)));
}

}  // namespace warpkiln
