#include "warpkiln/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "generator/identifier.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

constexpr std::size_t max_identifier_length = 128;

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (stop != text.data() + text.size() || error == std::errc::invalid_argument)
    return std::nullopt;
  if (error != std::errc()) throw InvalidArgument(fmt::format("{:.140} is out of range", text));
  return number;
}

}  // namespace

void require_identifier(std::string_view text, std::string_view role) {
  if (text.empty() || text.size() > max_identifier_length || !starts_identifier(text.front()) ||
      !std::ranges::all_of(text, continues_identifier)) {
    throw InvalidArgument(fmt::format(
        "{:?} is not {}: an identifier has up to {} letters, digits and underscores, and no digit "
        "first",
        text.substr(0, max_identifier_length + 1), role, max_identifier_length));
  }
}

Value::Value(double value) : variant_(value) {
  if (!std::isfinite(static_cast<float>(value))) {
    throw InvalidArgument(fmt::format("{} is not a finite float", value));
  }
}

Value::Value(std::string_view identifier) : variant_(std::string(identifier)) {
  require_identifier(identifier, "a number, a bool or an identifier");
}

Value Value::parse(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  if (text.empty() || starts_identifier(text.front())) return text;
  if (const auto integer = parse_number<std::int64_t>(text)) return *integer;
  if (const auto real = parse_number<double>(text)) return *real;
  return text;
}

int Value::as_int() const {
  const auto* integer = std::get_if<std::int64_t>(&variant_);
  if (integer == nullptr || !std::in_range<int>(*integer)) {
    throw InvalidArgument(fmt::format("{} is not an int", text()));
  }
  return static_cast<int>(*integer);
}

std::string Value::text() const {
  std::string text = std::visit([](const auto& held) { return fmt::to_string(held); }, variant_);
  const bool looks_integral = text.find_first_of(".e") == std::string::npos;
  if (std::holds_alternative<double>(variant_) && looks_integral) text += ".0";
  return text;
}

std::string to_string(const Parameters& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value.text());
  }
  return text;
}

}  // namespace warpkiln
