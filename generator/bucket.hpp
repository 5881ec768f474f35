#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "warpkiln/parameters.hpp"

// A bucket is a range of run-time sizes that share one tuning record.
namespace warpkiln {

/// The size, rounded up to a power of two.
constexpr std::int64_t size_bucket(std::int64_t size) {
  constexpr std::int64_t largest = std::int64_t{1} << 62;
  const auto clamped = static_cast<std::uint64_t>(std::clamp<std::int64_t>(size, 1, largest));
  return static_cast<std::int64_t>(std::bit_ceil(clamped));
}

/// -1 if a recorded bucket has no such integer.
inline std::int64_t bucket_field(const Parameters& bucket, std::string_view name) {
  const auto found = bucket.find(name);
  if (found == bucket.end()) return -1;
  const auto* integer = std::get_if<std::int64_t>(&found->second.variant());
  return integer == nullptr ? -1 : *integer;
}

/// For a kernel whose only size is its tokens.
struct TokenBucket {
  std::int64_t tokens;

  static TokenBucket of(std::int64_t tokens) { return {size_bucket(tokens)}; }
  static TokenBucket from(const Parameters& recorded) { return {bucket_field(recorded, "tokens")}; }
  Parameters parameters() const { return {{"tokens", tokens}}; }

  bool operator==(const TokenBucket&) const = default;
};

}  // namespace warpkiln
