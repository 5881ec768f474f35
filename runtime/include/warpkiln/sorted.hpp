#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "warpkiln/gemm.hpp"

// The sorted layout of vLLM and SGLang. With M tokens that pick k experts each, pair p is slot
// p % k of token p / k.
namespace warpkiln {

struct AlignVariants;

/// Lists the pairs by expert, in ascending order within each. An expert's pairs are padded to whole
/// blocks with the value M x k, which also fills the rest of `sorted_token_ids`.
struct MoeAlignArgs {
  using Variants = AlignVariants;
  static constexpr std::string_view kernel_name = "moe_align";

  Tensor topk_ids{};  ///< [M, k]. An id outside [0, num_experts) is dropped.
  /// int32 [num_experts], from global ids to local ones. One outside [0, num_experts) is dropped.
  std::optional<Tensor> expert_map{};
  Tensor sorted_token_ids{};  ///< int32, at least MoeAlign::sorted_length() long.
  /// int32, with room for the whole blocks of that length: a local expert each, or -1 if unused.
  Tensor expert_ids{};
  Tensor num_padded{};  ///< int32 [1]: the length in use.
  /// uint8, at least MoeAlign::workspace_bytes() long, and ignored if that is 0.
  Tensor workspace{};
  bool pdl = true;
};

struct MoeAlign {
  using Handle = OperatorHandle<MoeAlignArgs>;

  int num_experts = 0;  ///< Up to 4096.
  int top_k = 0;
  int block_size = 0;            ///< Up to 256.
  DType id_type = DType::int64;  ///< Or int32.
  Parameters tuning{};           ///< WARPS, in place of a tuned or default value.

  Parameters parameters() const {
    return with_tuning({{"E", num_experts},
                        {"TOP_K", top_k},
                        {"BLOCK_SIZE_M", block_size},
                        {"ID_TYPE", name_of(id_type)},
                        {"OUTPUT", "tables"}},
                       tuning);
  }

  /// The most that num_padded can be: P + min(P, num_experts) x (block_size - 1) for P pairs,
  /// rounded down to whole blocks.
  std::int64_t sorted_length(std::int64_t tokens) const;

  /// Enough for any smaller batch too.
  std::size_t workspace_bytes(std::int64_t tokens) const;
};

/// out[p] = a[p / top_k] w[e]^T for each pair p that the tables list under expert e, times the
/// pair's routing weight if there is one. Needs a Hopper GPU.
///
/// The tables may be another library's. Whatever lies past num_padded is ignored, as is a pair
/// outside [0, P). The pairs of a block whose expert is outside [0, E) get zeros. The row of a pair
/// that is not listed is not written.
struct SortedGemmArgs {
  using Variants = GemmVariants;
  static constexpr std::string_view kernel_name = "grouped_gemm";
  static constexpr std::string_view row_layout = "sorted";

  Fp8Tensor a{};  ///< [P / top_k, K].
  Fp8Tensor w{};  ///< [E, N, K].
  Tensor sorted_token_ids{};
  Tensor expert_ids{};
  Tensor num_padded{};
  std::int64_t block_size = 0;  ///< That of the tables, 1 to 256.
  std::int64_t top_k = 1;       ///< k for a layer's first GEMM, and 1 for its second.
  /// fp32 [M, k], with M x k = P. It multiplies the fp32 sums.
  std::optional<Tensor> topk_weights{};
  Tensor out{};  ///< bf16 [P, N].
  GemmHints hints{};
};

using SortedGemm = GroupedGemm<SortedGemmArgs>;

}  // namespace warpkiln
