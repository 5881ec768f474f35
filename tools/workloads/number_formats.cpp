#include "tools/workloads/number_formats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace warpkiln::tools {
namespace {

constexpr Fp8 fp8_sign = 0x80;
constexpr Fp8 fp8_nan = 0x7f;

/// The finite magnitudes, by code.
const std::array<float, fp8_nan> magnitudes = [] {
  std::array<float, fp8_nan> table{};
  for (Fp8 code = 0; code < fp8_nan; ++code) {
    const int exponent = code / 8;
    const int significand = code % 8 + (exponent == 0 ? 0 : 8);
    table.at(code) = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 10);
  }
  return table;
}();

}  // namespace

Bf16 to_bf16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float from_bf16(Bf16 bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

Fp8 to_fp8(float value) {
  if (std::isnan(value)) return fp8_nan;
  const float magnitude = std::min(std::abs(value), magnitudes.back());
  auto code = std::ranges::lower_bound(magnitudes, magnitude) - magnitudes.begin();
  if (code > 0) {
    const float midpoint = (magnitudes[code - 1] + magnitudes[code]) / 2;
    if (magnitude < midpoint || (magnitude == midpoint && code % 2 == 1)) --code;
  }
  return code | (std::signbit(value) ? fp8_sign : 0);
}

float from_fp8(Fp8 code) {
  const Fp8 index = code & ~fp8_sign;
  const float magnitude = index == fp8_nan ? NAN : magnitudes[index];
  return (code & fp8_sign) != 0 ? -magnitude : magnitude;
}

}  // namespace warpkiln::tools
