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

  /// A GEMM must be within 0.3% of double precision, in relative L2, and each row within 1%.
  ///
  /// The layer must give the bits of its three separate operators, each of which must be right.
  /// Given enough rows for the statistics, it must also be within 2.5% of a reference that
  /// quantises at the same points, and at most 1.05 times as far as that is from the unquantised
  /// result.
  Verdict verify() const;

 private:
  Verdict verify_stages(const ReadBack<Bf16>& result, std::span<const double> gateup) const;
  Verdict verify_whole(const ReadBack<Bf16>& result, std::span<const double> gateup) const;

  Runtime runtime_;
  GemmProblem problem_;
  GemmTensors tensors_;
  RealRows real_;
  QuantOutput tokens_;
};

}  // namespace warpkiln::tools
