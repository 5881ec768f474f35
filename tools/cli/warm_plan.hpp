#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "generator/program.hpp"
#include "tools/cli/commands.hpp"

namespace warpkiln::tools {

/// What `warm` was asked to compile.
struct WarmPlan {
  std::string name;
  const Target* target;
  std::vector<KernelRequest> requests;  ///< Resolved, and each once.
  std::size_t skipped = 0;              ///< Combinations that a constraint rules out.
  std::size_t recorded = 0;             ///< Of the requests, those that tuning records added.
  std::optional<Model> model{};
};

WarmPlan plan_warm(const Options& options, const Runtime& runtime);

}  // namespace warpkiln::tools
