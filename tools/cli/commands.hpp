#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generator/target.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/parallel.hpp"
#include "tools/workloads/workload.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

struct OperatorRequest {
  std::vector<const Workload*> workloads;
  Axes axes;
};

/// The parsed command line.
struct Options {
  std::string arch;
  std::string cache_dir;
  std::vector<std::string> read_only_cache_dirs;
  std::string records;
  unsigned jobs = default_jobs();
  bool json = false;

  std::string kernel;
  std::vector<std::string> axes;
  std::string kernel_in_file;
  std::vector<std::string> include_dirs;
  std::optional<std::string> model;
  Parallelism parallelism;
  std::optional<std::string> manifest;
  bool ptx = false;
  std::optional<double> budget_seconds;
  bool retune = false;
  bool csv = false;
  bool prune_all = false;
  std::optional<int> older_than_days;
  std::optional<std::uintmax_t> max_bytes;

  /// Its warnings go to standard error.
  Runtime runtime() const;

  /// --arch, else the GPU's, else sm_90a.
  const Target& target() const;

  /// With a current context. Refuses an --arch that is not the GPU's.
  Device open_gpu() const;

  /// A built-in kernel, or a file if the word has a dot or a slash.
  Template kernel_template() const;

  void require_no_file_flags() const;

  /// An operator, or those of a kernel, or all if the first word is left out or is an axis. Of
  /// several, only those that take the axes and that the GPU can run.
  OperatorRequest operators() const;
};

// Each returns whether it succeeded. InvalidArgument means bad usage.
bool run_list(const Options& options);
bool run_source(const Options& options);
bool run_warm(const Options& options);
bool run_check(const Options& options);
bool run_bench(const Options& options);
bool run_tune(const Options& options);
bool run_cache_list(const Options& options);
bool run_cache_verify(const Options& options);
bool run_cache_prune(const Options& options);
bool run_doctor(const Options& options);

}  // namespace warpkiln::tools
