#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "warpkiln/formats.hpp"
#include "warpkiln/operator.hpp"
#include "warpkiln/tensor.hpp"

// The grouped GEMMs and the masked expert layer. They need a Hopper GPU.
//
// Tokens have the scales of scale_tensor(). Weights are [E, N, K], with fp32 scales
// [E, N / 128, K / 128], as checkpoints store them.
namespace warpkiln {

struct GemmVariants;

/// How to launch. None of these changes the result.
struct GemmHints {
  /// The rows that an expert has on average.
  std::optional<std::int64_t> expected_m{};
  /// Keeps a persistent grid to this many SMs (at least 2), to leave the rest to communication.
  std::optional<int> max_sms{};
  bool pdl = true;
};

/// out[e] = a[e] w[e]^T. Only rows [0, masked_m[e]) of expert e are written. The other rows of
/// `a` may be read, but may hold anything.
struct MaskedGemmArgs {
  using Variants = GemmVariants;
  static constexpr std::string_view kernel_name = "grouped_gemm";
  static constexpr std::string_view row_layout = "masked";

  Fp8Tensor a{};      ///< [E, T, K].
  Fp8Tensor w{};      ///< [E, N, K].
  Tensor masked_m{};  ///< int32 [E].
  Tensor out{};       ///< bf16 [E, T, N].
  GemmHints hints{};
};

/// The same over flat rows. Expert e's run from row_ends[e - 1], rounded up to `alignment`, to
/// row_ends[e].
struct ContiguousGemmArgs {
  using Variants = GemmVariants;
  static constexpr std::string_view kernel_name = "grouped_gemm";
  static constexpr std::string_view row_layout = "contiguous";

  Fp8Tensor a{};  ///< [M, K].
  Fp8Tensor w{};
  Tensor row_ends{};  ///< int32 [E].
  std::int64_t alignment = 1;
  Tensor out{};  ///< bf16 [M, N].
  GemmHints hints{};
};

/// What is fixed at compile time.
template <typename Args>
struct GroupedGemm {
  using Handle = OperatorHandle<Args>;

  int n = 0;                                          ///< A multiple of 64.
  int k = 0;                                          ///< A multiple of 128.
  ScaleLayout scale_layout = ScaleLayout::col_major;  ///< Of `a`.
  GridMode grid_mode = GridMode::persistent;
  Parameters tuning{};  ///< BLOCK_SIZE_M, in place of a tuned or default value.

  Parameters parameters() const {
    return with_tuning({{"N", n},
                        {"K", k},
                        {"SCALE_LAYOUT", name_of(scale_layout)},
                        {"GRID_MODE", name_of(grid_mode)},
                        {"ROW_LAYOUT", Args::row_layout},
                        {"EPILOGUE", "bf16"}},
                       tuning);
  }
};

using MaskedGemm = GroupedGemm<MaskedGemmArgs>;
using ContiguousGemm = GroupedGemm<ContiguousGemmArgs>;

/// out[e] = silu_mul_quant(recv_x[e] w13[e]^T) w2[e]^T, on the real rows.
struct MaskedMoeArgs {
  Fp8Tensor recv_x{};  ///< [E, T, H].
  Fp8Tensor w13{};     ///< [E, 2 D, H]: the gate's rows, then the up projection's.
  Fp8Tensor w2{};      ///< [E, H, D].
  Tensor masked_m{};
  Tensor out{};  ///< bf16 [E, T, H].
  /// uint8, at least MaskedMoe::workspace_bytes() long. It may hold anything.
  Tensor workspace{};
  std::optional<float> limit{};
  GemmHints hints{};
};

/// As an OperatorHandle, for the layer's two kernels.
class MaskedMoeHandle {
 public:
  MaskedMoeHandle(const Runtime& runtime, const std::vector<BuiltinKernel>& kernels);

  /// Checks all the tensors before it launches either kernel.
  void operator()(const MaskedMoeArgs& args, Stream stream = nullptr) const;

 private:
  struct Variants;
  std::shared_ptr<const Variants> variants_;
};

struct MaskedMoe {
  using Handle = MaskedMoeHandle;

  int h = 0;  ///< A multiple of 128, as is `d`.
  int d = 0;
  ScaleFormat scale_format = ScaleFormat::fp32;       ///< Of the activations between the GEMMs.
  ScaleLayout scale_layout = ScaleLayout::col_major;  ///< Of `recv_x`.
  GridMode grid_mode = GridMode::persistent;
  Parameters tuning{};  ///< For both GEMMs.

  /// Its two GEMMs.
  std::vector<BuiltinKernel> parameters() const;

  /// The FP8 activations and their scales.
  std::size_t workspace_bytes(std::int64_t experts, std::int64_t capacity) const;
};

}  // namespace warpkiln
