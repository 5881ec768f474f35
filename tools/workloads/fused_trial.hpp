#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/workloads/expert_weights.hpp"
#include "tools/workloads/quant_output.hpp"
#include "tools/workloads/routed_ids.hpp"
#include "warpkiln/fused_moe.hpp"

namespace warpkiln::tools {

/// One use of fused_moe.
struct FusedProblem {
  /// Those of fused_moe_schema() but E and TOP_K, and any that tune. With an EPILOGUE, the tuning
  /// is for that GEMM alone.
  Parameters parameters;
  Routing routing;
  std::optional<float> limit{};
  /// Unused elements after each row of the tokens, the routing and the output.
  int row_padding = 0;

  /// Resolved.
  Parameters layer() const;
  std::vector<BuiltinKernel> kernels() const;
};

/// One run of fused_moe on random tokens. The output, the workspace and the weights of dropped
/// slots are NaN.
class FusedTrial {
 public:
  FusedTrial(Runtime runtime, FusedProblem problem, std::uint64_t seed);

  /// Replaces the tokens.
  void set_tokens(const std::vector<Bf16>& tokens);

  const FusedMoeArgs& args() const { return args_; }
  const ExpertWeights& w13() const { return w13_; }
  const ExpertWeights& w2() const { return w2_; }
  const RowBuffer& x() const { return x_; }
  const RowBuffer& ids() const { return routing_.ids; }

  void launch(Stream stream = nullptr) const;

  /// Waits for the GPU.
  ReadBack<Bf16> output() const;

  /// A batch that is sorted must give the bits of the separate operators. Up to 256 of its tokens,
  /// if they are enough for the statistics, and any batch for pair_gemv are held to LayerReference.
  Verdict verify() const;

 private:
  ReadBack<Bf16> run_separately() const;
  Verdict compare_sample(const ReadBack<Bf16>& result, bool is_sorted) const;

  Runtime runtime_;
  FusedProblem problem_;
  Parameters layer_;
  std::int64_t h_;
  QuantOutput tokens_;
  std::vector<float> pair_weights_;
  RowBuffer x_;
  RowBuffer x_codes_;
  ScaleBuffer x_scales_;
  ExpertWeights w13_;
  ExpertWeights w2_;
  RoutingTensors routing_;
  RowBuffer topk_weights_;
  RowBuffer out_;
  DeviceBuffer workspace_;
  FusedMoeArgs args_;
};

}  // namespace warpkiln::tools
