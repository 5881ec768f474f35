#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "warpkiln/formats.hpp"
#include "warpkiln/operator.hpp"
#include "warpkiln/tensor.hpp"

// The routed expert layer. It needs a Hopper GPU.
namespace warpkiln {

/// out[token] = the sum over its slots of weight x silu_mul_quant(x[token] w13[e]^T) w2[e]^T.
struct FusedMoeArgs {
  Tensor x{};                        ///< [M, H]: bf16, or FP8 if the shape has an x_scale_layout.
  std::optional<Tensor> x_scales{};  ///< Of FP8 tokens.
  Fp8Tensor w13{};                   ///< [E, 2 D, H]: the gate's rows, then the up projection's.
  Fp8Tensor w2{};                    ///< [E, H, D].
  Tensor topk_weights{};             ///< fp32 [M, k].
  /// [M, k]. A slot whose id is out of range, before or after `expert_map`, adds exactly 0.
  Tensor topk_ids{};
  /// int32, from each global id to an expert of the weights, or to -1.
  std::optional<Tensor> expert_map{};
  Tensor out{};  ///< bf16 [M, H]. It may be the very same tensor as a bf16 `x`.
  /// uint8, at least FusedMoe::workspace_bytes() long. It may hold anything.
  Tensor workspace{};
  std::optional<float> limit{};
  /// Keeps the persistent kernels to this many SMs. Neither this nor `pdl` changes the result.
  std::optional<int> max_sms{};
  bool pdl = true;
};

/// As an OperatorHandle, for the layer's kernels.
class FusedMoeHandle {
 public:
  /// `kernels` is from FusedMoe::parameters().
  FusedMoeHandle(const Runtime& runtime, const std::vector<BuiltinKernel>& kernels);

  /// Checks all the tensors before it launches any kernel.
  void operator()(const FusedMoeArgs& args, Stream stream = nullptr) const;

 private:
  struct Kernels;
  std::shared_ptr<const Kernels> kernels_;
};

struct FusedMoe {
  using Handle = FusedMoeHandle;

  int h = 0;  ///< A multiple of 128, as is `d`.
  int d = 0;
  int experts = 0;  ///< Those of the weights.
  int top_k = 0;
  DType id_type = DType::int64;                  ///< Or int32.
  ScaleFormat scale_format = ScaleFormat::fp32;  ///< Of bf16 tokens, and of the activations.
  std::optional<ScaleLayout> x_scale_layout{};   ///< Set it for tokens that are already FP8.
  Parameters tuning{};                           ///< For both GEMMs.

  /// Each kernel that a call may launch, at any number of tokens.
  std::vector<BuiltinKernel> parameters() const;

  /// Enough for any smaller batch too. It stops growing at 32768 tokens.
  std::size_t workspace_bytes(std::int64_t tokens) const;
};

}  // namespace warpkiln
