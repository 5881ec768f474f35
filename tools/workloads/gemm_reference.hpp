#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/workloads/expert_weights.hpp"
#include "tools/workloads/workload.hpp"

// What GEMMs and expert layers are held to.
namespace warpkiln::tools {

/// Within 0.3% in relative L2, and each row within 1%.
Verdict compare_gemm(std::span<const Bf16> actual, std::span<const double> expected,
                     std::size_t width);

/// With fewer, one tie in a group's largest value can move a layer's error by several percent.
constexpr std::size_t groups_for_statistics = 256;

/// A layer's rows in double precision.
struct LayerReference {
  /// From the first GEMM's sums.
  static LayerReference of(std::span<const double> gateup, const ExpertWeights& w2,
                           const RealRows& real, std::optional<float> limit, ScaleFormat format);

  /// Within 2.5% of `quantized`, and at most 1.05 times as far from `unquantized` as that is.
  Verdict compare(std::span<const Bf16> actual) const;

  std::vector<double> quantized;  ///< Its activations, that is.
  std::vector<double> unquantized;
};

}  // namespace warpkiln::tools
