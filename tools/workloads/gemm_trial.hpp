#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/workloads/gemm_tensors.hpp"
#include "tools/workloads/quant_output.hpp"

namespace warpkiln::tools {

/// One run of a GEMM or the layer, with random real rows and everything else poisoned.
class GemmTrial {
 public:
  /// `counts` is masked_m or row_ends.
  GemmTrial(Runtime runtime, const GemmProblem& problem, const std::vector<int>& counts,
            std::uint64_t seed);

  /// Replaces the real rows.
  void set_tokens(QuantOutput tokens);

  const QuantOutput& tokens() const { return tokens_; }
  const GemmTensors& tensors() const { return tensors_; }

  void launch(Stream stream = nullptr) const;

  /// Waits for the GPU.
  ReadBack<Bf16> output() const;

  /// A GEMM is held to compare_gemm(). The layer must give the bits of its three separate
  /// operators, each of which must be right. Given enough rows for the statistics, it is held to
  /// LayerReference.
  Verdict verify() const;

 private:
  Verdict verify_stages(const ReadBack<Bf16>& result, std::span<const double> gateup) const;

  Runtime runtime_;
  GemmProblem problem_;
  GemmTensors tensors_;
  RealRows real_;
  QuantOutput tokens_;
};

}  // namespace warpkiln::tools
