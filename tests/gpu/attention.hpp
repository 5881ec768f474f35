#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tests/gpu/gemm.hpp"
#include "tools/workloads/attention_trial.hpp"

namespace warpkiln::testing {

inline std::string describe(const tools::AttentionProblem& problem) {
  return fmt::format("d={} heads={}/{} queries={} keys={} packed={} causal={} {}", problem.head_dim,
                     problem.heads, problem.kv_heads, problem.queries, problem.keys,
                     problem.is_packed, problem.is_causal, name_of(problem.v_layout));
}

/// Checks the quantiser, and FP8 attention on what it wrote.
inline tools::AttentionResult check_attention(const tools::AttentionProblem& problem,
                                              const Parameters& tuning = {}) {
  INFO(describe(problem));
  const tools::AttentionTrial trial(hopper_runtime(), problem, 1);
  trial.quantize();
  trial.attend_from_fp8(tuning);
  check_passed(trial.verify_quantizer());
  check_passed(trial.verify_from_fp8());
  return trial.result();
}

/// More jobs than SMs, of many lengths.
inline tools::AttentionProblem ragged_batch() {
  return {.heads = 24,
          .kv_heads = 6,
          .queries = {300, 0, 77, 640, 1},
          .keys = {500, 9, 77, 700, 130},
          .is_packed = true,
          .is_causal = true};
}

}  // namespace warpkiln::testing
