#include <algorithm>
#include <memory>
#include <random>

#include "generator/arithmetic.hpp"
#include "generator/cross_product.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/grouped_gemm.hpp"
#include "tools/gpu/probes.hpp"
#include "tools/workloads/gemm_trial.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

Schema compiled_part(GemmKind kind) {
  if (kind == GemmKind::layer) return masked_moe_schema();
  return single_gemm_schema(kind == GemmKind::masked ? "masked_gemm" : "contiguous_gemm");
}

std::vector<ParameterSpec> inputs_of(GemmKind kind) {
  const Default mean{"ROWS / E, rounded up", [](const Parameters& inputs) -> Value {
                       return ceil_div(int_of(inputs, "ROWS"), int_of(inputs, "E"));
                     }};
  std::vector inputs{
      rows_input("real rows"),
      routing_input(),
      experts_input(device::GemmTiling::max_experts),
      capacity_input(),
      {"EXPECTED_M", "the hint; 0 leaves it out", Domain::integers(0, max_input_rows), mean},
      {"VALUES", "the signs of the tokens and the weights", Domain::one_of({"mixed", "positive"}),
       Default::fixed("mixed")}};
  if (kind == GemmKind::layer) inputs.push_back(limit_input());
  if (kind == GemmKind::contiguous) {
    inputs.push_back(
        {"ALIGNMENT", "of each expert's first row", Domain::integers(1, 1024), Default::fixed(1)});
  }
  return inputs;
}

GemmProblem problem_of(GemmKind kind, const Parameters& inputs) {
  GemmProblem problem{.kind = kind,
                      .parameters = inputs,
                      .experts = int_of(inputs, "E"),
                      .capacity = int_of(inputs, "T"),
                      .limit = limit_of(inputs),
                      .is_positive = inputs.at("VALUES") == "positive"};
  if (const int hint = int_of(inputs, "EXPECTED_M"); hint > 0) problem.hints.expected_m = hint;
  if (kind == GemmKind::contiguous) {
    problem.alignment = int_of(inputs, "ALIGNMENT");
    problem.capacity = int_of(inputs, "ROWS") + problem.experts * (problem.alignment - 1);
  }
  return problem;
}

std::int64_t active_experts(const std::vector<int>& sizes) {
  return std::ssize(sizes) - std::ranges::count(sizes, 0);
}

/// Of one expert.
std::int64_t weight_bytes(const GemmProblem& problem) {
  std::int64_t bytes = 0;
  for (const Parameters& gemm : problem.gemms())
    bytes += ExpertWeights::bytes_of_one(int_of(gemm, "N"), int_of(gemm, "K"));
  return bytes;
}

/// The layer's activations need not leave the chip, and are not counted.
std::int64_t bytes(const GemmProblem& problem, const Parameters& inputs) {
  const std::int64_t active = active_experts(counts_of(inputs, 0));
  const std::int64_t row_bytes =
      int_of(problem.gemms().front(), "K") + 2 * int_of(problem.gemms().back(), "N");
  return active * weight_bytes(problem) + int_of(inputs, "ROWS") * row_bytes;
}

std::int64_t flops(const GemmProblem& problem, std::int64_t rows) {
  std::int64_t total = 0;
  for (const Parameters& gemm : problem.gemms())
    total += 2 * rows * int_of(gemm, "N") * int_of(gemm, "K");
  return total;
}

/// The rotations deal the same sizes to other experts, with as many copies of the weights as keep
/// them cold. They share the tokens, which a server has just written too.
TimingData prepare_timing(const Runtime& runtime, GemmKind kind, const Parameters& inputs,
                          int rotations) {
  const GemmProblem problem = problem_of(kind, inputs);
  struct Data {
    GemmTensors tensors;
    std::vector<std::vector<ExpertWeights>> weights{};  ///< The copies for each GEMM.
    std::vector<DeviceBuffer> counts{};
    std::vector<MaskedMoeArgs> calls{};
  };
  const auto data = std::make_shared<Data>(Data{{runtime, problem, 0}});
  fill_random_fp8(runtime, data->tensors.tokens.buffer, 2);
  // About 1 / 100 as a float, and 1 / 128 as an exponent.
  data->tensors.token_scales.buffer.fill(
      data->tensors.token_scales.layout == ScaleLayout::packed ? 0x78 : 0x3c);

  std::vector<int> sizes = counts_of(inputs, 0);
  const std::int64_t uses = active_experts(sizes) * (rotations - 1);
  for (const ExpertWeights& weights : data->tensors.weights)
    data->weights.push_back(weights.with_copies_for(uses));
  const std::size_t copies = data->weights.front().size();
  std::mt19937_64 random(0);
  for (int index = 0; index < rotations; ++index) {
    std::shuffle(sizes.begin(), sizes.end(), random);
    const DeviceBuffer& counts = data->counts.emplace_back(sizes.size() * sizeof(int));
    counts.write(problem.counts_for(sizes).data(), {0, sizes.size() * sizeof(int)});
    MaskedMoeArgs& call = data->calls.emplace_back(data->tensors.args);
    call.masked_m.data = counts.data();
    call.w13 = data->weights.front()[index % copies].tensor();
    call.w2 = data->weights.back()[index % copies].tensor();
  }
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const GemmOperator launch = get_operator(runtime, problem_of(kind, candidate));
    return [=](int index, Stream stream) { launch(data->calls[index % rotations], stream); };
  };
}

GemmBucket bucket_of(const GemmProblem& problem) {
  std::optional<std::int64_t> expected = problem.hints.expected_m;
  if (!expected && problem.kind == GemmKind::contiguous)
    expected = ceil_div(problem.capacity, problem.experts);
  return GemmBucket::of({problem.experts, 0, expected});
}

/// The hint decides the bucket, and it may be far off.
std::vector<Parameters> lookalikes(GemmKind kind, const Parameters& inputs) {
  std::vector<Parameters> all = routing_lookalikes(inputs);
  const std::int64_t rows = int_of(inputs, "ROWS");
  const std::int64_t most = std::min<std::int64_t>(
      std::int64_t{int_of(inputs, "E")} * int_of(inputs, "T"), max_input_rows);
  if (kind != GemmKind::contiguous || int_of(inputs, "EXPECTED_M") > 0) {
    all.push_back(merged(all.front(), {{"ROWS", std::min(4 * rows, most)}}));
  }
  return all;
}

Workload gemm_workload(GemmKind kind) {
  const auto problem = [=](const Parameters& inputs) { return problem_of(kind, inputs); };
  const Axis sizes{"ROWS", {48, 384, 6144}};
  Axes check_axes{all_of("SCALE_LAYOUT", scale_layout_names), all_of("GRID_MODE", grid_mode_names)};
  if (kind == GemmKind::layer) check_axes.push_back(all_of("SCALE_FORMAT", scale_format_names));
  Schema schema = compiled_part(kind);
  schema.constraints.push_back(rows_must_fit());
  return Workload{
      .schema = schema,
      .kernel = std::string(MaskedGemmArgs::kernel_name),
      .check_axes = check_axes,
      .bench_axes = {sizes},
      .tune_axes = {sizes, {"ROUTING", {"even", "zipf"}}},
      .quick_inputs = {{"ROWS", 401}, {"ROUTING", "zipf"}, {"E", 3}, {"T", 301}},
      .kernels =
          [=](const Parameters& inputs) {
            std::vector<BuiltinKernel> all;
            for (const Parameters& gemm : problem(inputs).gemms())
              all.push_back({"grouped_gemm", gemm});
            return all;
          },
      .check =
          [=](const Runtime& runtime, const Parameters& inputs) {
            const GemmProblem asked = problem(inputs);
            const GemmTrial trial(runtime, asked, asked.counts_for(counts_of(inputs, 0)), 0);
            trial.launch();
            return trial.verify();
          },
      .bytes = [=](const Parameters& inputs) { return bytes(problem(inputs), inputs); },
      .flops =
          [=](const Parameters& inputs) { return flops(problem(inputs), int_of(inputs, "ROWS")); },
      .prepare_timing =
          [=](const Runtime& runtime, const Parameters& inputs, int rotations) {
            return prepare_timing(runtime, kind, inputs, rotations);
          },
      .bucket = [=](const Parameters& inputs) { return bucket_of(problem(inputs)).parameters(); },
      .lookalikes = [=](const Parameters& inputs) { return lookalikes(kind, inputs); }}
      .with_inputs(inputs_of(kind));
}

}  // namespace

Workload masked_gemm_workload() { return gemm_workload(GemmKind::masked); }

Workload contiguous_gemm_workload() { return gemm_workload(GemmKind::contiguous); }

Workload masked_moe_workload() { return gemm_workload(GemmKind::layer); }

}  // namespace warpkiln::tools
