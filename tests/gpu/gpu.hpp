#pragma once

#include <cstdio>
#include <cstdlib>
#include <print>

#include "runtime/cuda/device.hpp"
#include "tests/support/catch.hpp"
#include "tools/workloads/quant_trial.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {

/// The files of kernels/. Defined by cmake/embed.cmake.
std::span<const EmbeddedFile> embedded_test_kernels();

}  // namespace warpkiln

namespace warpkiln::testing {

/// A runtime on the GPU, with a current context. Without a GPU it ends the process with the status
/// that CTest reports as skipped.
inline Runtime gpu_runtime(const RuntimeOptions& options = {},
                           std::string_view needed_target = {}) {
  try {
    const Device device = Device::current();
    if (device.target().name != needed_target && !needed_target.empty()) {
      throw Unavailable("the test needs another GPU");
    }
    device.ensure_context();
  } catch (const Unavailable& error) {
    std::println(stderr, "skipped: {}", error.what());
    std::_Exit(WARPKILN_SKIPPED);
  }
  return Runtime(options);
}

inline void check_passed(const tools::Verdict& verdict) {
  INFO(verdict.detail);
  CHECK(verdict.passed);
}

template <typename Trial>
void check_right(const Trial& trial) {
  check_passed(trial.verify());
}

/// Runs the problem on random rows, checks it against the reference and returns the output.
inline tools::QuantOutput check_run(const tools::QuantProblem& problem,
                                    const std::vector<int>& counts = {}, std::uint64_t seed = 1) {
  INFO(problem.kernel_template().name()
       << ' ' << to_string(problem.parameters) << " E=" << problem.experts.value_or(0)
       << " T=" << problem.capacity);
  const tools::QuantTrial trial(gpu_runtime(), problem, counts, seed);
  trial.launch();
  check_right(trial);
  return trial.output();
}

}  // namespace warpkiln::testing
