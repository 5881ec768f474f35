#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/workloads/quant_reference.hpp"
#include "tools/workloads/real_rows.hpp"

namespace warpkiln::tools {

/// Real FP8 rows on the host, in the order of the experts.
struct QuantOutput {
  std::vector<Fp8> codes;
  std::vector<float> scales;
  /// Bytes that changed outside the real rows, and spare bytes of packed scales that are not 0.
  std::int64_t stray_bytes = 0;

  /// Waits for the GPU.
  static QuantOutput read(const Runtime& runtime, const RowBuffer& q, const ScaleBuffer& scales,
                          const RealRows& real);

  /// By the reference.
  static QuantOutput of(std::span<const float> values, ScaleFormat format);
  static QuantOutput of_bf16(std::span<const Bf16> values, ScaleFormat format);

  /// Row pair / top_k for each pair.
  QuantOutput gathered(std::span<const int> pairs, std::size_t width, std::size_t top_k) const;

  std::vector<double> dequantized() const;

  /// With the reference's result for the input's rows.
  Verdict compare(const QuantFormula& formula, std::span<const Bf16> input, std::size_t rows) const;

  bool operator==(const QuantOutput&) const = default;
};

}  // namespace warpkiln::tools
