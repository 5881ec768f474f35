#include "tools/workloads/quant_output.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/parallel.hpp"

namespace warpkiln::tools {

QuantOutput QuantOutput::read(const Runtime& runtime, const RowBuffer& q, const ScaleBuffer& scales,
                              const RealRows& real) {
  ReadBack<Fp8> codes = q.read<Fp8>(runtime, real);
  ReadBack<float> factors = scales.read(real);
  return {std::move(codes.values), std::move(factors.values),
          codes.stray_bytes + factors.stray_bytes};
}

QuantOutput QuantOutput::of(std::span<const float> values, ScaleFormat format) {
  QuantOutput output{std::vector<Fp8>(values.size()),
                     std::vector<float>(values.size() / group_size)};
  parallel_for(output.scales.size(), default_jobs(), [&](std::size_t group) {
    const auto own = values.subspan(group * group_size, group_size);
    float absmax = 0;
    for (const float value : own) absmax = std::max(absmax, std::abs(value));
    const float scale = output.scales[group] = reference_scale(absmax, format);
    for (std::size_t i = 0; i < group_size; ++i)
      output.codes[group * group_size + i] = to_fp8(own[i] / scale);
  });
  return output;
}

QuantOutput QuantOutput::of_bf16(std::span<const Bf16> values, ScaleFormat format) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), from_bf16);
  return of(floats, format);
}

QuantOutput QuantOutput::gathered(std::span<const int> pairs, std::size_t width,
                                  std::size_t top_k) const {
  QuantOutput rows;
  const auto append = [](auto& to, const auto& from, std::size_t row, std::size_t length) {
    const auto values = std::span(from).subspan(row * length, length);
    to.insert(to.end(), values.begin(), values.end());
  };
  for (const int pair : pairs) {
    append(rows.codes, codes, pair / top_k, width);
    append(rows.scales, scales, pair / top_k, width / group_size);
  }
  return rows;
}

std::vector<double> QuantOutput::dequantized() const {
  std::array<double, 256> value_of{};
  for (std::size_t code = 0; code < value_of.size(); ++code) value_of[code] = from_fp8(code);
  std::vector<double> values(codes.size());
  for (std::size_t i = 0; i < codes.size(); ++i)
    values[i] = value_of[codes[i]] * scales[i / group_size];
  return values;
}

Verdict QuantOutput::compare(const QuantFormula& formula, std::span<const Bf16> input,
                             std::size_t rows) const {
  const QuantComparison empty(formula);
  const auto row_of = [&](const auto& all, std::size_t row) {
    const std::size_t width = all.size() / rows;
    return std::span(all).subspan(row * width, width);
  };
  std::vector<QuantComparison> each(rows, empty);
  parallel_for(rows, default_jobs(), [&](std::size_t row) {
    QuantComparison comparison = empty;
    comparison.add_row(row_of(input, row), row_of(codes, row), row_of(scales, row));
    each[row] = comparison;
  });
  QuantComparison total = empty;
  for (const QuantComparison& row : each) total.merge(row);
  return total.verdict().without_stray(stray_bytes);
}

}  // namespace warpkiln::tools
