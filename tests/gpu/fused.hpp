#pragma once

#include "tests/gpu/gemm.hpp"
#include "tests/gpu/random_routing.hpp"
#include "tools/workloads/fused_trial.hpp"

namespace warpkiln::testing {

inline tools::FusedProblem fused(int h, int d, const tools::Routing& routing) {
  return {{{"H", h}, {"D", d}}, routing, 10};
}

/// A batch for each way through the layer: pair_gemv, few rows with a sum after the GEMMs, and more
/// with a sum beside the second.
inline tools::FusedProblem fused_path(int path) {
  return fused(path == 2 ? 8320 : 384, 128, plain_routing(std::array{2, 50, 333}.at(path), 4, 16));
}

/// Runs the problem on random tokens, checks it against the reference and returns the output.
inline tools::ReadBack<tools::Bf16> check_fused(const tools::FusedProblem& problem) {
  INFO(to_string(problem.layer()) << " tokens=" << problem.routing.tokens());
  const tools::FusedTrial trial(hopper_runtime(), problem, 1);
  trial.launch();
  check_right(trial);
  return trial.output();
}

}  // namespace warpkiln::testing
