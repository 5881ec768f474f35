#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generator/target.hpp"
#include "tools/parallel.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

/// The parsed command line.
struct Options {
  std::string arch;
  std::string cache_dir;
  unsigned jobs = default_jobs();
  bool json = false;

  std::string kernel;
  std::vector<std::string> axes;
  bool ptx = false;
  bool prune_all = false;
  std::optional<int> older_than_days;

  /// Its warnings go to standard error.
  Runtime runtime() const;

  /// --arch, else the GPU's, else sm_90a.
  const Target& target() const;
};

// Each returns whether it succeeded. InvalidArgument means bad usage.
bool run_list(const Options& options);
bool run_source(const Options& options);
bool run_warm(const Options& options);
bool run_check(const Options& options);
bool run_bench(const Options& options);
bool run_cache_list(const Options& options);
bool run_cache_verify(const Options& options);
bool run_cache_prune(const Options& options);
bool run_doctor(const Options& options);

}  // namespace warpkiln::tools
