#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tools/workloads/workload.hpp"
#include "warpkiln/formats.hpp"

// Attention on the CPU, in double precision.
namespace warpkiln::tools {

enum QkvIndex : std::size_t { of_q, of_k, of_v };

/// One use of attention or of its quantiser.
struct AttentionProblem {
  int head_dim = 128;
  int heads = 1;
  int kv_heads = 1;
  std::vector<int> queries{};  ///< Of each sequence, as are `keys`.
  std::vector<int> keys{};
  bool is_packed = false;  ///< Else the lengths must be equal.
  bool is_causal = false;
  VLayout v_layout = VLayout::permuted;
  bool is_per_tensor = false;
  bool centers_keys = true;
  bool rotates = true;
  bool finds_sinks = true;
  /// Unused elements after each row, a multiple of 16.
  int row_padding = 0;

  std::int64_t sequences() const { return std::ssize(queries); }
  std::int64_t heads_of(QkvIndex part) const { return part == of_q ? heads : kv_heads; }
  /// Where each sequence starts, and where the last ends.
  std::vector<int> starts(QkvIndex part) const;
  std::int64_t tokens(QkvIndex part) const { return starts(part).back(); }
  /// The pairs of a query and a key that the mask leaves, in one head.
  std::int64_t visible_pairs() const;
  /// Where a float for each query of each head has that of the sequence's query `row`.
  std::size_t per_row_index(std::span<const int> query_starts, int sequence, int head,
                            int row) const;
};

/// Q, K and V, each as [tokens, heads, d].
using HostQkv = std::array<std::vector<float>, 3>;

/// What attention from FP8 takes beside Q, K and V. Each may be empty.
struct ExactTerms {
  std::vector<float> score_offsets;
  std::vector<int> sink_keys;
  std::vector<float> sink_scores;
};

struct AttentionResult {
  std::vector<float> out;
  std::vector<float> lse;

  bool operator==(const AttentionResult&) const = default;
};

/// How a result differs from the reference, on up to 16384 rows and at least 1024.
struct AttentionErrors {
  std::int64_t rows = 0;
  double relative = 0;  ///< The L2 norm of the error, over that of the reference.
  /// The relative error of the weights P that would explain the error, once bf16's rounding is
  /// taken off: over all rows, and in the worst. NaN anywhere in the result makes them NaN.
  double of_weights = 0;
  double of_weights_in_worst_row = 0;
  double of_weights_in_worst_lse = 0;

  static AttentionErrors of(const AttentionProblem& problem, const HostQkv& inputs,
                            const ExactTerms& exact, const AttentionResult& result);

  /// For inputs that were FP8 already.
  Verdict as_from_fp8() const;
};

}  // namespace warpkiln::tools
