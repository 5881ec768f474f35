#include <fmt/format.h>

#include <chrono>
#include <set>

#include "runtime/runtime_state.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/warm_plan.hpp"
#include "tools/precompile.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

Json warm_one(const Runtime& runtime, const KernelRequest& request, const Target& target,
              bool is_fresh) {
  const auto& [kernel, parameters] = request;
  Json outcome{{"kernel", kernel.name()}, {"parameters", json_of(parameters)}};
  try {
    const WarmResult result = runtime.state().cubins.warm(make_program(kernel, parameters, target));
    outcome.update(
        {{"status", is_fresh || result.origin == Origin::compiler ? "compiled" : "cached"},
         {"key", result.key},
         {"registers", result.resources.registers},
         {"local_bytes", result.resources.local_bytes}});
  } catch (const Error& error) {
    outcome.update({{"status", "failed"}, {"error", error.what()}});
  }
  return outcome;
}

std::vector<Json> warm_all(const Runtime& runtime, const WarmPlan& plan, unsigned jobs) {
  std::vector<Json> outcomes(plan.requests.size());
  Progress progress("warming " + plan.name, outcomes.size());
  std::set<std::size_t> fresh;
  precompile(runtime, plan.requests, *plan.target, jobs, [&](std::size_t index) {
    fresh.insert(index);
    progress.advance();
  });
  parallel_for(outcomes.size(), jobs, [&](std::size_t index) {
    outcomes[index] = warm_one(runtime, plan.requests[index], *plan.target, fresh.contains(index));
    if (!fresh.contains(index)) progress.advance();
  });
  return outcomes;
}

void print_coverage(const Model& model) {
  for (const std::string& line : model.covered) fmt::print("  covered: {}\n", line);
  for (const std::string& line : model.not_covered) fmt::print("  not covered: {}\n", line);
  for (const std::string& line : model.notes) fmt::print("  note: {}\n", line);
}

/// A cause such as a full disk fails every kernel, each with another path in its message.
void print_errors(const std::vector<Json>& outcomes) {
  constexpr std::size_t most_shown = 3;
  std::set<std::string> shown;
  for (const Json& outcome : outcomes) {
    if (!outcome.contains("error") || shown.size() == most_shown) continue;
    const auto error = outcome["error"].get<std::string>();
    if (shown.insert(error).second) fmt::print(stderr, "warpkiln: error: {}\n", error);
  }
}

}  // namespace

bool run_warm(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const Runtime runtime = options.runtime();
  const WarmPlan plan = plan_warm(options, runtime);
  const std::vector<Json> outcomes = warm_all(runtime, plan, options.jobs);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const auto count = [&](const char* status) {
    return std::count_if(outcomes.begin(), outcomes.end(),
                         [&](const Json& outcome) { return outcome["status"] == status; });
  };
  const std::string folder = runtime.state().cubins.folder().path();
  print_errors(outcomes);
  if (options.json) {
    Json report{
        {"kernel", plan.name},           {"target", plan.target->name}, {"cache_dir", folder},
        {"compiled", count("compiled")}, {"cached", count("cached")},   {"failed", count("failed")},
        {"skipped", plan.skipped},       {"seconds", elapsed.count()},  {"kernels", outcomes}};
    if (plan.model) report["model"] = json_of(*plan.model);
    print_json(report);
  } else {
    fmt::print("{} for {}: {} compiled, {} cached, {} failed in {:.2f} s\n", plan.name,
               plan.target->name, count("compiled"), count("cached"), count("failed"),
               elapsed.count());
    if (plan.skipped > 0) {
      fmt::print("  {} skipped: a constraint rules them out (see warpkiln list {})\n", plan.skipped,
                 plan.name);
    }
    if (plan.recorded > 0) fmt::print("  {} of them chosen by tuning records\n", plan.recorded);
    if (plan.model) print_coverage(*plan.model);
    if (!folder.empty()) fmt::print("  cache: {}\n", folder);
  }
  return count("failed") == 0;
}

}  // namespace warpkiln::tools
