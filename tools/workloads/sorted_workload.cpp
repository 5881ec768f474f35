#include <memory>

#include "generator/bucket.hpp"
#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/grouped_gemm.hpp"
#include "tools/workloads/gemm_tensors.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/sorted_trial.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

Routing routing_of(const Parameters& inputs) {
  return Routing::of(inputs, int_of(inputs, "E"), int_of(inputs, "E"), int_of(inputs, "RANKS"));
}

Parameters align_parameters(const Parameters& inputs) {
  return merged(part_of(inputs, find_kernel(MoeAlignArgs::kernel_name).schema),
                {{"OUTPUT", "tables"}});
}

/// A router has just written the ids, so all calls share them.
TimingData time_align(const Runtime& runtime, const Parameters& inputs, int /*rotations*/) {
  const auto trial =
      std::make_shared<AlignTrial>(runtime, align_parameters(inputs), routing_of(inputs));
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const MoeAlign::Handle align(runtime, align_parameters(candidate));
    return [=](int /*index*/, Stream stream) { align(trial->args(), stream); };
  };
}

Parameters gemm_parameters(const Parameters& inputs) {
  return merged(part_of(inputs, find_kernel(SortedGemmArgs::kernel_name).schema),
                {{"ROW_LAYOUT", SortedGemmArgs::row_layout}});
}

SortedProblem problem_of(const Parameters& inputs) {
  const Routing routing = routing_of(inputs);
  return {gemm_parameters(inputs), routing, SortedTables::of(routing, int_of(inputs, "BLOCK")),
          inputs.at("STAGE") == "down"};
}

std::int64_t gemm_bytes(const Parameters& inputs) {
  const Routing routing = routing_of(inputs);
  const std::int64_t n = int_of(inputs, "N");
  const std::int64_t k = int_of(inputs, "K");
  const std::int64_t pairs = routing.kept_pairs();
  const std::int64_t rows =
      inputs.at("STAGE") == "down" ? pairs : std::min(pairs, routing.tokens());
  return routing.active_experts() * ExpertWeights::bytes_of_one(n, k) + rows * k + pairs * n * 2;
}

TimingData time_gemm(const Runtime& runtime, const Parameters& inputs, int rotations) {
  const SortedProblem problem = problem_of(inputs);
  struct Data {
    SortedTrial trial;
    std::vector<ExpertWeights> weights{};
    std::vector<TableTensors> tables{};
    std::vector<SortedGemmArgs> calls{};
  };
  const auto data = std::make_shared<Data>(Data{{runtime, problem, 0}});
  data->weights =
      data->trial.w().with_copies_for(problem.routing.active_experts() * (rotations - 1));
  for (int turn = 0; turn < rotations; ++turn) {
    SortedGemmArgs& call = data->calls.emplace_back(data->trial.args());
    call.w = data->weights[turn % data->weights.size()].tensor();
    data->tables
        .emplace_back(SortedTables::of(problem.routing.rotated(turn), problem.tables.block_size))
        .put_in(call);
  }
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const SortedGemm::Handle gemm(runtime, gemm_parameters(candidate));
    return [=](int index, Stream stream) { gemm(data->calls[index % rotations], stream); };
  };
}

}  // namespace

Workload moe_align_workload() {
  Schema schema = find_kernel(MoeAlignArgs::kernel_name).schema;
  std::erase_if(schema.parameters, [](const ParameterSpec& spec) { return spec.name == "OUTPUT"; });
  schema.normalise = {};
  const Axis sizes{"ROWS", {1, 64, 1024, 8192, 65536}};
  return Workload{.schema = schema,
                  .kernel = schema.owner,
                  .check_axes = {{"ID_TYPE", {"int32", "int64"}}, {"ROWS", {384, 5000}}},
                  .bench_axes = {sizes},
                  .tune_axes = {sizes},
                  .quick_inputs = {{"ROWS", 1201}, {"ROUTING", "zipf"}},
                  .kernels =
                      [](const Parameters& inputs) {
                        return std::vector{BuiltinKernel{"moe_align", align_parameters(inputs)}};
                      },
                  .check =
                      [](const Runtime& runtime, const Parameters& inputs) {
                        const AlignTrial trial(runtime, align_parameters(inputs),
                                               routing_of(inputs));
                        trial.launch();
                        return trial.verify();
                      },
                  .bytes =
                      [](const Parameters& inputs) {
                        const MoeAlign shape{int_of(inputs, "E"), int_of(inputs, "TOP_K"),
                                             int_of(inputs, "BLOCK_SIZE_M")};
                        const std::int64_t tokens = int_of(inputs, "ROWS");
                        return tokens * shape.top_k * (has_wide_ids_in(inputs) ? 8 : 4) +
                               shape.sorted_length(tokens) * 4;
                      },
                  .prepare_timing = time_align,
                  .bucket =
                      [](const Parameters& inputs) {
                        return TokenBucket::of(int_of(inputs, "ROWS")).parameters();
                      },
                  .lookalikes = token_lookalikes}
      .with_inputs({rows_input("tokens"), routing_input(), ranks_input()});
}

Workload sorted_gemm_workload() {
  const Axis sizes{"ROWS", {16, 256, 4096}};
  return Workload{
      .schema = single_gemm_schema("sorted_gemm"),
      .kernel = std::string(SortedGemmArgs::kernel_name),
      .check_axes = {all_of("SCALE_LAYOUT", scale_layout_names), {"STAGE", {"up", "down"}}},
      .bench_axes = {sizes},
      .tune_axes = {sizes, {"ROUTING", {"even", "zipf"}}},
      .quick_inputs = {{"ROWS", 201}, {"ROUTING", "zipf"}, {"E", 3}, {"TOP_K", 2}},
      .kernels =
          [](const Parameters& inputs) {
            return std::vector{BuiltinKernel{"grouped_gemm", gemm_parameters(inputs)}};
          },
      .check =
          [](const Runtime& runtime, const Parameters& inputs) {
            const SortedTrial trial(runtime, problem_of(inputs), 0);
            trial.launch();
            return trial.verify();
          },
      .bytes = gemm_bytes,
      .flops =
          [](const Parameters& inputs) {
            return 2 * routing_of(inputs).kept_pairs() * int_of(inputs, "N") * int_of(inputs, "K");
          },
      .prepare_timing = time_gemm,
      .bucket = [](const Parameters& inputs) { return routed_bucket(inputs, 1); },
      .lookalikes = routing_lookalikes}
      .with_inputs({rows_input("tokens"),
                    routing_input(),
                    experts_input(device::GemmTiling::max_experts),
                    top_k_parameter(),
                    ranks_input(),
                    {"BLOCK", "the tables' block size", Domain::integers(1, max_block_size),
                     Default::fixed(64)},
                    {"STAGE", "reads a row for each token, or for each pair and weights it",
                     Domain::one_of({"up", "down"}), Default::fixed("up")}});
}

}  // namespace warpkiln::tools
