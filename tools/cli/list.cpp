#include <fmt/format.h>

#include "generator/declaration.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

using Specs = std::span<const ParameterSpec>;

Json specs_json(Specs specs, const Parameters& defaults) {
  Json list = Json::array();
  for (const ParameterSpec& spec : specs) {
    list.push_back({{"name", spec.name},
                    {"summary", spec.summary},
                    {"domain", spec.domain.description},
                    {"default", json_of(defaults.at(spec.name))},
                    {"default_rule", spec.default_value.description}});
  }
  return list;
}

Json space_json(const Axes& space) {
  Json object = Json::object();
  for (const Axis& axis : space) object[axis.name] = json_of(axis.values);
  return object;
}

void print_specs(Specs specs) {
  Table table;
  for (const ParameterSpec& spec : specs) {
    table.push_back({spec.name, spec.summary});
    table.push_back({"", fmt::format("{} (default: {})", spec.domain.description,
                                     spec.default_value.description)});
  }
  print_table(table, "  ");
}

/// An operator that has a name of its own has parameters of its own too.
Specs axes_of(const Workload& workload) {
  return workload.name() == workload.kernel ? workload.inputs() : Specs(workload.schema.parameters);
}

std::vector<std::string> rules_of(const KernelDeclaration& kernel) {
  std::vector<std::string> rules;
  rules.reserve(kernel.schema.constraints.size());
  for (const Constraint& rule : kernel.schema.constraints) rules.push_back(rule.description);
  return rules;
}

Json kernel_json(const KernelDeclaration& kernel) {
  const std::vector<const Workload*> operators = workloads_of_kernel(kernel.name());
  Json axes = Json::object();
  for (const Workload* workload : operators) {
    axes[workload->name()] = specs_json(workload->schema.parameters, workload->schema.resolve({}));
  }
  const Workload& first = *operators.front();
  return {{"name", kernel.name()},
          {"summary", kernel.summary},
          {"parameters", specs_json(kernel.schema.parameters, kernel.schema.resolve({}))},
          {"constraints", rules_of(kernel)},
          {"space", space_json(kernel.space)},
          {"workload", specs_json(first.inputs(), first.schema.resolve({}))},
          {"operators", axes}};
}

/// In full, if `asked` names the kernel or one of its operators.
void print_kernel(const KernelDeclaration& kernel, std::string_view asked) {
  fmt::print("{}: {}\n", kernel.name(), kernel.summary);
  print_specs(kernel.schema.parameters);
  for (const std::string& rule : rules_of(kernel)) fmt::print("  {}.\n", rule);
  if (asked.empty()) {
    for (const Workload* workload : workloads_of_kernel(kernel.name())) {
      if (workload->name() != kernel.name()) fmt::print("  Operator: {}.\n", workload->name());
    }
    return fmt::print("\n");
  }
  if (!kernel.space.empty())
    fmt::print("\ntune tries, where the domains allow: {}\n", space_json(kernel.space).dump());
  for (const Workload* workload : find_workloads(asked)) {
    if (workload->name() == kernel.name()) {
      fmt::print("\ncheck, bench and tune also take:\n");
    } else {
      fmt::print("\ncheck, bench and tune {} take:\n", workload->name());
    }
    print_specs(axes_of(*workload));
  }
  fmt::print("\n");
}

}  // namespace

bool run_list(const Options& options) {
  const Workload* named = find_operator_of_other_kernel(options.kernel);
  const std::span<const KernelDeclaration> kernels =
      options.kernel.empty()
          ? std::span(builtin_kernels())
          : std::span(&find_kernel(named == nullptr ? options.kernel : named->kernel), 1);
  std::vector<std::string> target_names;
  target_names.reserve(targets.size());
  for (const Target& target : targets) target_names.emplace_back(target.name);

  Json list = Json::array();
  for (const KernelDeclaration& kernel : kernels) {
    if (options.json) {
      list.push_back(kernel_json(kernel));
    } else {
      print_kernel(kernel, options.kernel);
    }
  }
  if (options.json) {
    print_json({{"kernels", list}, {"targets", target_names}});
  } else {
    fmt::print("Targets: {}.\n", alternatives(target_names));
  }
  return true;
}

}  // namespace warpkiln::tools
