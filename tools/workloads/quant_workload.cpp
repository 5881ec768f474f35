#include <algorithm>
#include <memory>

#include "generator/arithmetic.hpp"
#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "runtime/scale_columns.hpp"
#include "tools/gpu/probes.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/quant_trial.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

/// Windows of rows do not share a sector of column-major scales.
constexpr int window_alignment = 8;

bool is_plain(const Parameters& parameters) {
  return identifier_of(parameters, "ROUTING") == "plain";
}

std::vector<ParameterSpec> inputs_of(bool is_gated) {
  std::vector<ParameterSpec> inputs{
      rows_input("real rows"),
      {"ROUTING", routing_input().summary + ", or a plain matrix",
       Domain::one_of({"even", "zipf", "plain"}), Default::fixed(is_gated ? "even" : "plain")},
      experts_input(max_experts),
      capacity_input(),
      {"K", "experts a token picks: max_rows is T x K, or left out for 0",
       Domain::integers(0, max_experts), Default::fixed(6)}};
  if (is_gated) inputs.push_back(limit_input());
  return inputs;
}

const Schema& kernel_schema(bool is_gated) {
  return find_kernel(is_gated ? SiluMulQuantArgs::kernel_name : QuantizeArgs::kernel_name).schema;
}

QuantProblem problem_of(bool is_gated, const Parameters& parameters) {
  QuantProblem problem{.is_gated = is_gated,
                       .parameters = part_of(parameters, kernel_schema(is_gated)),
                       .capacity = int_of(parameters, "ROWS"),
                       .limit = limit_of(parameters)};
  if (is_plain(parameters)) return problem;
  problem.experts = int_of(parameters, "E");
  problem.capacity = int_of(parameters, "T");
  if (const std::int64_t picks = int_of(parameters, "K"); picks > 0) {
    problem.hints.max_rows = picks * problem.capacity;
  }
  return problem;
}

Verdict check(const Runtime& runtime, const QuantProblem& problem, const Parameters& parameters) {
  const QuantTrial trial(runtime, problem, counts_of(parameters, 0), 0);
  trial.launch();
  return trial.verify();
}

std::int64_t bytes(const QuantProblem& problem, std::int64_t rows) {
  const QuantConfig config = problem.config();
  const std::int64_t scale_words = ScaleColumns::of(config.d, config.scale_layout).count;
  return rows * (std::int64_t{config.d} * (problem.is_gated ? 5 : 3) + scale_words * 4);
}

/// Each rotation has a routing and rows of its own. Most of a masked tensor is unused, so many
/// rotations share one copy of it.
TimingData prepare_timing(const Runtime& runtime, const QuantProblem& problem,
                          const Parameters& parameters, int rotations) {
  std::vector<std::vector<int>> counts;
  std::vector<QuantWindow> windows;
  QuantWindow next;
  for (int index = 0; index < rotations; ++index) {
    const auto& routing = counts.emplace_back(counts_of(parameters, index));
    const int rows = routing.empty() ? problem.capacity : *std::ranges::max_element(routing);
    if (next.first_row + rows > problem.capacity) next = {.copy = next.copy + 1};
    windows.push_back({next.copy, next.first_row, index});
    next.first_row += static_cast<int>(round_up(rows, window_alignment));
  }
  const auto tensors = std::make_shared<QuantTensors>(problem, next.copy + 1, rotations);
  fill_random_bf16(runtime, tensors->input());
  for (int index = 0; index < rotations; ++index) tensors->write_counts(counts[index], index);
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const QuantOperator launch = get_operator(runtime, problem_of(problem.is_gated, candidate));
    return [=](int index, Stream stream) {
      launch(tensors->args(windows[index % rotations]), stream);
    };
  };
}

RowExtent extent_of(const Parameters& parameters) {
  const QuantProblem problem = problem_of(false, parameters);
  const std::int64_t experts = problem.experts.value_or(0);
  return {experts, problem.capacity, problem.hints.max_rows.value_or(max_groups)};
}

/// A plain matrix's bucket runs from half its size. A masked call's holds any rows up to the
/// bound, routed in any way.
std::vector<Parameters> lookalikes(const Parameters& parameters) {
  constexpr std::int64_t few_rows = 48;
  const RowExtent extent = extent_of(parameters);
  const auto with_rows = [&](std::int64_t rows, const char* routing) {
    return merged(parameters,
                  {{"ROWS", std::min<std::int64_t>(rows, max_input_rows)}, {"ROUTING", routing}});
  };
  if (is_plain(parameters)) {
    const std::int64_t most = QuantBucket::of(extent).rows;
    return {with_rows(most / 2 + 1, "plain"), with_rows(most, "plain")};
  }
  const int rows = int_of(parameters, "ROWS");
  return {with_rows(rows, "even"), with_rows(rows, "zipf"),
          with_rows(std::min(few_rows, extent.bound()), "even"), with_rows(extent.bound(), "even")};
}

Workload quant_workload(bool is_gated, const std::vector<Value>& bench_rows) {
  Schema schema = kernel_schema(is_gated);
  schema.constraints.push_back(rows_must_fit());
  return Workload{
      .schema = schema,
      .kernel = schema.owner,
      .check_axes = {all_of("SCALE_FORMAT", scale_format_names),
                     all_of("SCALE_LAYOUT", scale_layout_names),
                     all_of("GRID_MODE", grid_mode_names)},
      .bench_axes = {{"ROWS", bench_rows}},
      .tune_axes = {{"ROWS", bench_rows},
                    {"ROUTING",
                     is_gated ? std::vector<Value>{"even", "zipf"} : std::vector<Value>{"plain"}}},
      .quick_inputs = {{"ROWS", 201}, {"ROUTING", "zipf"}, {"E", 70}, {"T", 61}, {"K", 1}},
      .kernels =
          [=](const Parameters& parameters) {
            const QuantProblem problem = problem_of(is_gated, parameters);
            return std::vector{BuiltinKernel{problem.kernel_template().name(), problem.parameters}};
          },
      .check =
          [=](const Runtime& runtime, const Parameters& parameters) {
            return check(runtime, problem_of(is_gated, parameters), parameters);
          },
      .bytes =
          [=](const Parameters& parameters) {
            return bytes(problem_of(is_gated, parameters), int_of(parameters, "ROWS"));
          },
      .prepare_timing =
          [=](const Runtime& runtime, const Parameters& parameters, int rotations) {
            return prepare_timing(runtime, problem_of(is_gated, parameters), parameters, rotations);
          },
      .bucket =
          [](const Parameters& parameters) {
            return QuantBucket::of(extent_of(parameters)).parameters();
          },
      .lookalikes = lookalikes}
      .with_inputs(inputs_of(is_gated));
}

}  // namespace

Workload quantize_workload() { return quant_workload(false, {1, 64, 1024, 16384}); }

Workload silu_mul_quant_workload() { return quant_workload(true, {48, 384, 6144, 24576}); }

}  // namespace warpkiln::tools
