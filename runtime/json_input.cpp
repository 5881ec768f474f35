#include "runtime/json_input.hpp"

#include <fmt/format.h>

#include <cmath>

#include "generator/identifier.hpp"

namespace warpkiln {
namespace {

Value value_of(const JsonInput& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return Value::parse(json.dump());  // It may be past 2^63.
  if (json.is_number_float()) return json.get<double>();
  return std::string_view(json.get_ref<const std::string&>());
}

}  // namespace

void require_within(std::string_view text, const JsonLimits& limits,
                    const std::function<void(int, std::size_t)>& on_close) {
  if (text.size() > limits.bytes) {
    throw InvalidArgument(fmt::format("it is larger than {} MiB", limits.bytes >> 20));
  }
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (is_in_string || c == '"') {
      if (c == '\\') ++i;
      if (c == '"') is_in_string = !is_in_string;
    } else if ((c == '{' || c == '[') && ++depth > limits.depth) {
      throw InvalidArgument(fmt::format("it is nested more than {} deep", limits.depth));
    } else if (c == '}' || c == ']') {
      --depth;
      if (on_close) on_close(depth, i + 1);
    }
  }
}

JsonInput parse_object(std::string_view text, const JsonLimits& limits) {
  require_within(text, limits);
  JsonInput document = reading("it is not JSON", [&] { return JsonInput::parse(text); });
  if (!document.is_object()) throw InvalidArgument("it is not a JSON object");
  return document;
}

void require_format(const JsonInput& document, int format) {
  if (const JsonInput& found = document.at("format"); found != format) {
    throw InvalidArgument(
        fmt::format("it has format {}, but this version reads format {}", excerpt(found), format));
  }
}

unsigned count_of(const JsonInput& json, unsigned most) {
  const auto number = json.get<double>();
  if (number < 0 || number > most || number != std::floor(number)) {
    throw InvalidArgument(fmt::format("{} is not a whole number up to {}", excerpt(json), most));
  }
  return static_cast<unsigned>(number);
}

Parameters parameters_of(const JsonInput& json) {
  Parameters parameters;
  for (const auto& [name, value] : json.get_ref<const JsonInput::object_t&>()) {
    require_identifier(name, "a parameter name");
    if (value.is_null() || value.is_structured()) {
      throw InvalidArgument(
          fmt::format("{} is {}, but must be a number, a bool or a word", name, excerpt(value)));
    }
    parameters.emplace(name, value_of(value));
  }
  return parameters;
}

std::string excerpt(const JsonInput& json) { return json.dump(-1, ' ', true).substr(0, 60); }

}  // namespace warpkiln
