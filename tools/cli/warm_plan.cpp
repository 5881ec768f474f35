#include "tools/cli/warm_plan.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "generator/cross_product.hpp"
#include "generator/definition.hpp"
#include "runtime/deploy/manifest_text.hpp"
#include "runtime/runtime_state.hpp"
#include "runtime/tuning/record_lookup.hpp"
#include "tools/axes.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

/// All the kernels that the operator would ask for.
WarmPlan plan_operator(const Workload& workload, const Options& options) {
  options.require_no_file_flags();
  const auto& specs = workload.schema.parameters;
  const Schema compiled{workload.name(),
                        {specs.begin(), specs.end() - std::ssize(workload.inputs())}};
  std::vector<BuiltinKernel> kernels;
  for (const Parameters& shape : expand(compiled, parse_axes(options.axes)).cases) {
    const auto launched = workload.kernels(workload.schema.with_defaults(shape));
    kernels.insert(kernels.end(), launched.begin(), launched.end());
  }
  return {workload.name(), &options.target(), requests_for(kernels)};
}

WarmPlan plan_template(const Options& options) {
  const Axes axes = parse_axes(options.axes);
  const Template kernel = options.kernel_template();
  const KernelDeclaration* declaration = kernel.definition().declaration;
  const Sweep sweep =
      declaration == nullptr ? Sweep{cross_product(axes)} : expand(declaration->schema, axes);
  WarmPlan plan{kernel.name(), &options.target(), {}, sweep.skipped};
  for (const Parameters& parameters : sweep.cases) plan.requests.push_back({kernel, parameters});
  return plan;
}

WarmPlan plan_model(const Options& options) {
  const Model model = Model::from_config(*options.model, options.parallelism);
  return {.name = model.name,
          .target = &options.target(),
          .requests = requests_for(model.kernels),
          .model = model};
}

/// The machine that warms is seldom the one that recorded.
WarmPlan plan_manifest(const Options& options) {
  const std::vector<ManifestEntry> entries = read_manifest(*options.manifest);
  const bool is_chosen = !options.arch.empty() || entries.empty();
  const Target* target = is_chosen ? &options.target() : entries.front().target;
  for (const ManifestEntry& entry : entries) {
    if (is_chosen || entry.target == target) continue;
    throw InvalidArgument(fmt::format("{} has kernels for both {} and {}; warm each with --arch",
                                      *options.manifest, target->name, entry.target->name));
  }
  return {"manifest", target, requests_for(entries, *target)};
}

WarmPlan plan_as_asked(const Options& options) {
  if (options.model) return plan_model(options);
  if (options.manifest) return plan_manifest(options);
  if (options.kernel.empty()) {
    throw InvalidArgument("warm needs a KERNEL, --model or --manifest (see --help)");
  }
  const Workload* named = find_operator_of_other_kernel(options.kernel);
  return named == nullptr ? plan_template(options) : plan_operator(*named, options);
}

}  // namespace

WarmPlan plan_warm(const Options& options, const Runtime& runtime) {
  WarmPlan plan = plan_as_asked(options);
  struct Batch {
    Template kernel;
    std::vector<Parameters> cases{};
    std::set<std::string> listed{};
  };
  std::vector<Batch> batches;
  std::map<std::string, std::size_t> batch_numbers;
  for (const auto& [kernel, given] : std::exchange(plan.requests, {})) {
    const auto [number, is_new] =
        batch_numbers.try_emplace(kernel.name() + kernel.definition().id, batches.size());
    if (is_new) batches.push_back({kernel});
    Batch& batch = batches[number->second];
    Parameters resolved = kernel.resolve(given);
    if (batch.listed.insert(to_string(resolved)).second) batch.cases.push_back(std::move(resolved));
  }
  for (const Batch& batch : batches) {
    const std::vector<Parameters> cases = with_recorded_variants(
        runtime.state().records, plan.target->name, batch.kernel, batch.cases);
    plan.recorded += cases.size() - batch.cases.size();
    for (const Parameters& parameters : cases) plan.requests.push_back({batch.kernel, parameters});
  }
  return plan;
}

}  // namespace warpkiln::tools
