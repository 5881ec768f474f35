#pragma once

#include "tests/gpu/gpu.hpp"
#include "tools/workloads/gemm_trial.hpp"

namespace warpkiln::testing {

inline Runtime hopper_runtime(const RuntimeOptions& options = {}) {
  return gpu_runtime(options, "sm_90a");
}

/// Runs the problem on random rows, checks it against the reference and returns the output.
inline tools::ReadBack<tools::Bf16> check_gemm(const tools::GemmProblem& problem,
                                               const std::vector<int>& counts) {
  INFO(to_string(problem.parameters) << " kind=" << static_cast<int>(problem.kind)
                                     << " E=" << problem.experts << " T=" << problem.capacity);
  const tools::GemmTrial trial(hopper_runtime(), problem, counts, 1);
  trial.launch();
  check_right(trial);
  return trial.output();
}

}  // namespace warpkiln::testing
