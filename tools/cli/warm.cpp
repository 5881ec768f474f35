#include <fmt/format.h>

#include <chrono>
#include <set>

#include "generator/cross_product.hpp"
#include "generator/definition.hpp"
#include "runtime/runtime_state.hpp"
#include "runtime/tuning/record_lookup.hpp"
#include "tools/axes.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/precompile.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

Json warm_one(const Runtime& runtime, const Template& kernel, const Parameters& parameters,
              const Target& target, bool is_fresh) {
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

/// What to warm of one template.
struct Batch {
  Template kernel;
  Sweep sweep;
};

/// All the kernels that the operator would ask for.
std::vector<Batch> batches_of(const Workload& workload, const Axes& axes) {
  const auto& specs = workload.schema.parameters;
  const Schema compiled{workload.name(),
                        {specs.begin(), specs.end() - std::ssize(workload.inputs())}};
  std::vector<Batch> batches;
  for (const Parameters& shape : expand(compiled, axes).cases) {
    for (const BuiltinKernel& launched : workload.kernels(workload.schema.with_defaults(shape))) {
      auto batch = std::find_if(batches.begin(), batches.end(), [&](const Batch& other) {
        return other.kernel.name() == launched.name;
      });
      if (batch == batches.end())
        batch = batches.insert(batch, {Template::builtin(launched.name), {}});
      batch->sweep.cases.push_back(batch->kernel.resolve(launched.parameters));
    }
  }
  return batches;
}

std::vector<Batch> batches_of(const Template& kernel, const Axes& axes) {
  if (const auto* declaration = kernel.definition().declaration)
    return {{kernel, expand(declaration->schema, axes)}};
  Sweep sweep{cross_product(axes)};
  for (Parameters& parameters : sweep.cases) parameters = kernel.resolve(parameters);
  return {{kernel, sweep}};
}

std::vector<Json> warm_all(const Runtime& runtime, const Template& kernel,
                           const std::vector<Parameters>& cases, const Options& options) {
  const Target& target = options.target();
  std::vector<Json> outcomes(cases.size());
  Progress progress("warming " + kernel.name(), cases.size());
  std::set<std::size_t> fresh;
  precompile(runtime, kernel, cases, target, options.jobs, [&](std::size_t index) {
    fresh.insert(index);
    progress.advance();
  });
  parallel_for(cases.size(), options.jobs, [&](std::size_t index) {
    outcomes[index] = warm_one(runtime, kernel, cases[index], target, fresh.contains(index));
    if (!fresh.contains(index)) progress.advance();
  });
  return outcomes;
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
  const Workload* named = find_operator_of_other_kernel(options.kernel);
  const Axes axes = parse_axes(options.axes);
  std::vector<Batch> batches =
      named == nullptr ? batches_of(options.kernel_template(), axes) : batches_of(*named, axes);
  const std::string name = named == nullptr ? batches.front().kernel.name() : named->name();
  const Target& target = options.target();
  const Runtime runtime = options.runtime();

  std::vector<Json> outcomes;
  std::size_t skipped = 0;
  std::size_t recorded = 0;
  for (auto& [kernel, sweep] : batches) {
    std::set<std::string> seen;
    std::erase_if(sweep.cases,
                  [&](const Parameters& each) { return !seen.insert(to_string(each)).second; });
    const std::vector<Parameters> cases =
        with_recorded_variants(runtime.state().records, target.name, kernel, sweep.cases);
    const std::vector<Json> warmed = warm_all(runtime, kernel, cases, options);
    outcomes.insert(outcomes.end(), warmed.begin(), warmed.end());
    skipped += sweep.skipped;
    recorded += cases.size() - sweep.cases.size();
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const auto count = [&](const char* status) {
    return std::count_if(outcomes.begin(), outcomes.end(),
                         [&](const Json& outcome) { return outcome["status"] == status; });
  };
  const std::string folder = runtime.state().cubins.folder().path();
  print_errors(outcomes);
  if (options.json) {
    print_json({{"kernel", name},
                {"target", target.name},
                {"cache_dir", folder},
                {"compiled", count("compiled")},
                {"cached", count("cached")},
                {"failed", count("failed")},
                {"skipped", skipped},
                {"seconds", elapsed.count()},
                {"kernels", outcomes}});
  } else {
    fmt::print("{} for {}: {} compiled, {} cached, {} failed in {:.2f} s\n", name, target.name,
               count("compiled"), count("cached"), count("failed"), elapsed.count());
    if (skipped > 0) {
      fmt::print("  {} skipped: a constraint rules them out (see warpkiln list {})\n", skipped,
                 name);
    }
    if (recorded > 0) {
      fmt::print("  {} of them chosen by tuning records\n", recorded);
    }
    if (!folder.empty()) fmt::print("  cache: {}\n", folder);
  }
  return count("failed") == 0;
}

}  // namespace warpkiln::tools
