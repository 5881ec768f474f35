#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "tools/workloads/number_formats.hpp"
#include "tools/workloads/real_rows.hpp"
#include "tools/workloads/workload.hpp"
#include "warpkiln/formats.hpp"

// What quantize and silu_mul_quant should give, on the CPU. Shares no arithmetic with the kernels.
namespace warpkiln::tools {

struct QuantFormula {
  bool is_gated;
  ScaleFormat scale_format;
  std::optional<float> limit{};
};

/// silu(min(gate, limit)) * clamp(up, -limit, limit), in double precision.
float reference_activation(Bf16 gate, Bf16 up, std::optional<float> limit);

float reference_scale(float absmax, ScaleFormat format);

/// Counts how far a kernel's rows are from the reference.
///
/// quantize must match exactly. With the activation, whose exponential is approximate, a scale may
/// be off by 1e-5 of its group's maximum, and 1 code in 1,000 by one step.
class QuantComparison {
 public:
  explicit QuantComparison(const QuantFormula& formula) : formula_(formula) {}

  void add_row(std::span<const Bf16> input, std::span<const Fp8> codes,
               std::span<const float> scales);

  void merge(const QuantComparison& other);

  Verdict verdict() const;

 private:
  void add_group(std::span<const float> values, std::span<const Fp8> codes, float scale);

  QuantFormula formula_;
  std::int64_t codes_ = 0;
  std::int64_t one_step_off_ = 0;
  std::int64_t further_off_ = 0;
  std::int64_t wrong_scales_ = 0;
};

}  // namespace warpkiln::tools
