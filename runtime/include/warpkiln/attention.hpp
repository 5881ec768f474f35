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

// FP8 attention for prefill. It needs a Hopper GPU.
//
// B sequences have T queries of H heads, and S keys of G heads, where G divides H. The shapes below
// are for equal lengths. With PackedSequences, each tensor that has a T or an S loses its first
// axis, and
// T and S count all tokens.
namespace warpkiln {

struct AttentionVariants;
struct QkvVariants;

/// int32 [B + 1] each: where the sequences start, and where the last ends.
struct PackedSequences {
  Tensor cu_seqlens_q{};
  Tensor cu_seqlens_k{};
};

/// For the size of a workspace, which is then enough for any smaller call too.
struct AttentionSizes {
  std::int64_t sequences = 1;
  std::int64_t queries = 0;  ///< Of all the sequences together, as are `keys`.
  std::int64_t keys = 0;
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;
};

/// For each sequence and KV head, one key that attention takes from these and not from FP8.
struct Sinks {
  Tensor keys{};    ///< int32 [B, G]: its place in the sequence, or -1 for none.
  Tensor scores{};  ///< fp32 [B, H, T]: its column of Q K^T, after any centring.
  Tensor values{};  ///< bf16 [B, G, d]: its row of V.
};

/// Scales are fp32 and not negative: [B, G], or a single value.
struct Fp8Qkv {
  Fp8Tensor q{};  ///< [B, T, H, d].
  Fp8Tensor k{};  ///< [B, S, G, d].
  /// V^T: [B, G, d, columns]. A key's column is its place in its sequence. Packed sequence i starts
  /// at column 16 (cu_seqlens_k[i] / 16 + i). What the other columns hold does not matter.
  Fp8Tensor v{};
  VLayout v_layout = VLayout::plain;
  /// fp32 [B, H, T]: what centring the keys took off each row of Q K^T. The log-sum-exp needs it.
  std::optional<Tensor> score_offsets{};
  std::optional<Sinks> sinks{};
};

/// Columns enough for V^T, given S, and B if the sequences are packed.
std::int64_t v_columns(std::int64_t keys, std::optional<std::int64_t> packed_sequences = {});

struct QuantizeQkvArgs {
  using Variants = QkvVariants;
  static constexpr std::string_view kernel_name = "quantize_qkv";

  Tensor q{};  ///< bf16 [B, T, H, d].
  Tensor k{};  ///< bf16 [B, S, G, d], as is `v`.
  Tensor v{};
  std::optional<PackedSequences> packed{};
  /// It says how V^T is laid out, whether the scales are per tensor, and whether to find sinks.
  Fp8Qkv out{};
  Tensor
      workspace{};  ///< uint8, at least QuantizeQkv::workspace_bytes() long. It may hold anything.
  /// Subtracts each head's mean key, which the softmax does not notice. Needs out.score_offsets.
  bool center_keys = true;
  /// Turns Q and K by the same orthogonal matrix, which spreads outliers over all channels.
  bool rotate = true;
  bool pdl = true;
};

struct QuantizeQkv {
  using Handle = OperatorHandle<QuantizeQkvArgs>;

  int head_dim = 0;     ///< 64, 128 or 256.
  Parameters tuning{};  ///< CTAS_PER_SM, in place of a tuned or default value.

  Parameters parameters() const { return with_tuning({{"HEAD_DIM", head_dim}}, tuning); }
  std::size_t workspace_bytes(const AttentionSizes& sizes) const;
};

struct AttentionOptions {
  /// The mask is anchored at the bottom right: the last query sees all keys. A row that sees none
  /// gives 0, and a log-sum-exp of -infinity.
  bool causal = false;
  std::optional<float> softmax_scale{};  ///< By default 1 / sqrt(d).
  /// Keeps attention to this many SMs. Neither this nor `pdl` changes the result.
  std::optional<int> max_sms{};
  bool pdl = true;
};

struct AttentionFp8Args {
  using Variants = AttentionVariants;
  static constexpr std::string_view kernel_name = "attention";

  Fp8Qkv qkv{};
  std::optional<PackedSequences> packed{};
  Tensor out{};                 ///< bf16 [B, T, H, d].
  std::optional<Tensor> lse{};  ///< fp32 [B, H, T]: each row's log-sum-exp, in base e.
  Tensor workspace{};           ///< uint8, at least AttentionFp8::workspace_bytes() long.
  AttentionOptions options{};
};

struct AttentionFp8 {
  using Handle = OperatorHandle<AttentionFp8Args>;

  int head_dim = 0;
  VLayout v_layout = VLayout::plain;
  Parameters tuning{};  ///< BLOCK_SIZE_M.

  Parameters parameters() const {
    return with_tuning({{"HEAD_DIM", head_dim}, {"V_LAYOUT", name_of(v_layout)}}, tuning);
  }
  static constexpr std::size_t workspace_bytes() { return 16; }
};

/// From bf16 to bf16: the quantiser with its defaults, sinks and a scale for each sequence and KV
/// head, then FP8 attention.
struct AttentionArgs {
  Tensor q{};
  Tensor k{};
  Tensor v{};
  std::optional<PackedSequences> packed{};
  Tensor out{};  ///< It may be `q`.
  std::optional<Tensor> lse{};
  Tensor workspace{};  ///< uint8, at least Attention::workspace_bytes() long.
  AttentionOptions options{};
};

/// As an OperatorHandle, for the two kernels.
class AttentionHandle {
 public:
  /// `kernels` is from Attention::parameters().
  AttentionHandle(const Runtime& runtime, const std::vector<BuiltinKernel>& kernels);

  /// Checks all the tensors before it launches any kernel.
  void operator()(const AttentionArgs& args, Stream stream = nullptr) const;

 private:
  struct Kernels;
  std::shared_ptr<const Kernels> kernels_;
};

struct Attention {
  using Handle = AttentionHandle;

  int head_dim = 0;
  Parameters tuning{};  ///< As AttentionFp8's.

  std::vector<BuiltinKernel> parameters() const;
  std::size_t workspace_bytes(const AttentionSizes& sizes) const;
};

}  // namespace warpkiln
