#include "tools/workloads/gemm_reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"
#include "tools/workloads/quant_output.hpp"

namespace warpkiln::tools {
namespace {

double number_of(Bf16 value) { return from_bf16(value); }
double number_of(double value) { return value; }

/// NaN if either holds one.
template <typename Value>
double relative_error(std::span<const Value> actual, std::span<const double> expected) {
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = number_of(actual[i]) - expected[i];
    errors += error * error;
    squares += expected[i] * expected[i];
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

/// The sums are rounded to bf16 first.
std::vector<float> activate(std::span<const double> gateup, std::size_t d,
                            std::optional<float> limit) {
  std::vector<float> values(gateup.size() / 2);
  const auto rounded = [&](std::size_t index) {
    return to_bf16(static_cast<float>(gateup[index]));
  };
  parallel_for(values.size() / d, default_jobs(), [&](std::size_t row) {
    for (std::size_t i = 0; i < d; ++i) {
      values[row * d + i] =
          reference_activation(rounded(2 * row * d + i), rounded((2 * row + 1) * d + i), limit);
    }
  });
  return values;
}

}  // namespace

Verdict compare_gemm(std::span<const Bf16> actual, std::span<const double> expected,
                     std::size_t width) {
  const double error = relative_error(actual, expected);
  double worst_row = 0;
  for (std::size_t start = 0; start < expected.size(); start += width) {
    worst_row = std::max(
        worst_row, relative_error(actual.subspan(start, width), expected.subspan(start, width)));
  }
  return {error <= 0.003 && worst_row <= 0.01,
          fmt::format("{:.3f}% off, the worst row {:.3f}%", 100 * error, 100 * worst_row)};
}

LayerReference LayerReference::of(std::span<const double> gateup, const ExpertWeights& w2,
                                  const RealRows& real, std::optional<float> limit,
                                  ScaleFormat format) {
  const std::vector<float> values = activate(gateup, w2.tensor().values.shape[2], limit);
  return {w2.multiply(real, QuantOutput::of(values, format).dequantized()),
          w2.multiply(real, std::vector<double>(values.begin(), values.end()))};
}

Verdict LayerReference::compare(std::span<const Bf16> actual) const {
  const double error = relative_error<Bf16>(actual, quantized);
  const double loss = relative_error<Bf16>(actual, unquantized);
  const double reference_loss = relative_error<double>(quantized, unquantized);
  return {error <= 0.025 && loss <= 1.05 * reference_loss,
          fmt::format("{:.2f}% off; {:.2f}% from the unquantised result, the reference {:.2f}%",
                      100 * error, 100 * loss, 100 * reference_loss)};
}

}  // namespace warpkiln::tools
