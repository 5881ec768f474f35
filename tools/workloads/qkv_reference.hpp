#pragma once

#include "tools/workloads/attention_reference.hpp"
#include "tools/workloads/number_formats.hpp"

// What quantize_qkv must write, from the definitions of its layouts and its recipe.
namespace warpkiln::tools {

/// FP8 inputs of attention on the host, laid out as on the GPU but without padded rows.
struct HostFp8Qkv {
  std::array<std::vector<Fp8>, 3> codes;
  std::array<std::vector<float>, 3> scales;
  ExactTerms exact;
  std::vector<Bf16> sink_values;

  /// With each sink's own value.
  HostQkv dequantized(const AttentionProblem& problem) const;

  /// Each value must be the code nearest to the centred and rotated input. The plain recipe's scale
  /// must be max / 448, and V^T's padding 0. A sink must be the best key.
  Verdict compare(const AttentionProblem& problem, const HostQkv& inputs) const;
};

std::int64_t v_columns_of(const AttentionProblem& problem);

/// Calls visit(sequence, key, place) for each key, and if `with_padding` for those that complete a
/// run of 16. Channel 0 of head 0 is at `place` in V^T.
void for_each_v_column(const AttentionProblem& problem, bool with_padding,
                       const std::function<void(int, int, std::size_t)>& visit);

}  // namespace warpkiln::tools
