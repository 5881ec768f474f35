#include "tools/workloads/quant_reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace warpkiln::tools {
namespace {

constexpr float activation_tolerance = 1e-5F;

/// Codes in the order of their values, with both zeros alike.
int rank_of(Fp8 code) { return code < 0x80 ? code : 0x80 - code; }

bool is_power_of_two(float value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5F;
}

}  // namespace

float reference_activation(Bf16 gate, Bf16 up, std::optional<float> limit) {
  const double bound = from_bf16(to_bf16(limit.value_or(INFINITY)));
  // Both return their first argument if it is a NaN.
  const double g = std::min<double>(from_bf16(gate), bound);
  const double u = std::clamp<double>(from_bf16(up), -bound, bound);
  return static_cast<float>(g / (1 + std::exp(-g)) * u);
}

float reference_scale(float absmax, ScaleFormat format) {
  const float scale = std::max(absmax, 1e-10F) / 448;
  if (format == ScaleFormat::fp32 || is_power_of_two(scale)) return scale;
  return std::ldexp(2.0F, std::ilogb(scale));
}

void QuantComparison::add_row(std::span<const Bf16> input, std::span<const Fp8> codes,
                              std::span<const float> scales) {
  const std::size_t width = codes.size();
  std::vector<float> values(width);
  for (std::size_t i = 0; i < width; ++i) {
    values[i] = formula_.is_gated ? reference_activation(input[i], input[width + i], formula_.limit)
                                  : from_bf16(input[i]);
  }
  for (std::size_t group = 0; group < scales.size(); ++group) {
    add_group(std::span(values).subspan(group * group_size, group_size),
              codes.subspan(group * group_size, group_size), scales[group]);
  }
}

void QuantComparison::add_group(std::span<const float> values, std::span<const Fp8> codes,
                                float scale) {
  float absmax = 0;
  for (const float value : values) absmax = std::max(absmax, std::abs(value));  // Skips NaNs.
  const ScaleFormat format = formula_.scale_format;
  const float slack = formula_.is_gated ? activation_tolerance : 0;
  const bool is_ue8m0 = format == ScaleFormat::ue8m0;
  const bool is_right = scale >= reference_scale(absmax * (1 - slack), format) &&
                        scale <= reference_scale(absmax * (1 + slack), format) &&
                        (!is_ue8m0 || is_power_of_two(scale));
  if (!is_right) ++wrong_scales_;
  // At the edge between two powers of two either is right, and the codes follow the choice.
  const float divisor = is_ue8m0 && is_right ? scale : reference_scale(absmax, format);

  for (std::size_t i = 0; i < values.size(); ++i) {
    const Fp8 expected = to_fp8(values[i] / divisor);
    const bool expects_nan = std::isnan(from_fp8(expected));
    const bool is_nan = std::isnan(from_fp8(codes[i]));
    const int steps = expects_nan ? 0 : std::abs(rank_of(codes[i]) - rank_of(expected));
    if (expects_nan != is_nan || steps > 1) {
      ++further_off_;
    } else if (steps == 1) {
      ++one_step_off_;
    }
  }
  codes_ += static_cast<std::int64_t>(values.size());
}

void QuantComparison::merge(const QuantComparison& other) {
  codes_ += other.codes_;
  one_step_off_ += other.one_step_off_;
  further_off_ += other.further_off_;
  wrong_scales_ += other.wrong_scales_;
}

Verdict QuantComparison::verdict() const {
  const std::int64_t allowed = formula_.is_gated ? codes_ / 1000 : 0;
  std::string detail = fmt::format("{} of {} codes one step off", one_step_off_, codes_);
  if (further_off_ > 0) detail += fmt::format(", {} further off", further_off_);
  if (wrong_scales_ > 0) detail += fmt::format(", {} wrong scales", wrong_scales_);
  return {one_step_off_ <= allowed && further_off_ == 0 && wrong_scales_ == 0, detail};
}

}  // namespace warpkiln::tools
