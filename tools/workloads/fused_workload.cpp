#include <memory>

#include "generator/cross_product.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/fused_moe.hpp"
#include "tools/workloads/fused_trial.hpp"
#include "tools/workloads/gemm_tensors.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

FusedProblem problem_of(const Parameters& inputs) {
  const int experts = int_of(inputs, "E");
  const int ranks = int_of(inputs, "RANKS");
  return {inputs, Routing::of(inputs, experts * ranks, experts, ranks), limit_of(inputs)};
}

std::vector<BuiltinKernel> kernels(const Parameters& inputs) {
  return with_given_tuning(fused_moe_kernels(inputs), inputs);
}

/// Only the weights, the tokens and the result need to cross DRAM.
std::int64_t bytes(const Parameters& inputs) {
  const Routing routing = problem_of(inputs).routing;
  const std::int64_t h = int_of(inputs, "H");
  const std::int64_t token_bytes = h * (inputs.at("INPUT") == "bf16" ? 4 : 3);
  return routing.active_experts() * 3 * ExpertWeights::bytes_of_one(int_of(inputs, "D"), h) +
         routing.tokens() * token_bytes;
}

Parameters bucket(const Parameters& inputs) {
  const std::int64_t chunk = chunk_tokens_of(int_of(inputs, "ROWS"));
  return routed_bucket(merged(inputs, {{"ROWS", chunk}}), int_of(inputs, "RANKS"));
}

bool launches(const Parameters& inputs, const Parameters& gemm) {
  const std::int64_t global_experts = std::int64_t{int_of(inputs, "E")} * int_of(inputs, "RANKS");
  if (takes_gemv(FusedExtent::from(inputs), int_of(inputs, "ROWS"), global_experts)) return false;
  const bool is_few = has_few_rows(int_of(bucket(inputs), "expected_m"));
  return gemm.at("ROW_LAYOUT") != (is_few ? "routed_up" : "routed_few");
}

/// The rotations put the same load on other experts. They share the tokens, which a server has just
/// written too.
TimingData prepare_timing(const Runtime& runtime, const Parameters& inputs, int rotations) {
  const FusedProblem problem = problem_of(inputs);
  struct Data {
    FusedTrial trial;
    std::vector<ExpertWeights> w13{};
    std::vector<ExpertWeights> w2{};
    std::vector<RoutingTensors> routings{};
    std::vector<FusedMoeArgs> calls{};
  };
  const auto data = std::make_shared<Data>(Data{{runtime, problem, 0}});
  const std::int64_t uses = problem.routing.active_experts() * (rotations - 1);
  data->w13 = data->trial.w13().with_copies_for(uses);
  data->w2 = data->trial.w2().with_copies_for(uses);
  for (int turn = 0; turn < rotations; ++turn) {
    FusedMoeArgs& call = data->calls.emplace_back(data->trial.args());
    call.w13 = data->w13[turn % data->w13.size()].tensor();
    call.w2 = data->w2[turn % data->w2.size()].tensor();
    call.topk_ids = data->routings.emplace_back(problem.routing.rotated(turn), inputs).ids.tensor;
  }
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const FusedMoeHandle layer(runtime, FusedProblem{candidate, problem.routing}.kernels());
    return [=](int index, Stream stream) { layer(data->calls[index % rotations], stream); };
  };
}

}  // namespace

Workload fused_moe_workload() {
  return Workload{.schema = fused_moe_schema(),
                  .kernel = "grouped_gemm",
                  .check_axes = {all_of("SCALE_FORMAT", scale_format_names),
                                 {"INPUT", {"bf16", "fp8"}},
                                 {"ROWS", {2, 777}}},
                  .bench_axes = {{"ROWS", {1, 16, 64, 256, 1024, 4096, 16384}}},
                  .tune_axes = {{"ROWS", {16, 256, 4096}}, {"ROUTING", {"even", "zipf"}}},
                  .quick_inputs = {{"ROWS", 201}, {"ROUTING", "zipf"}},
                  .kernels = kernels,
                  .launches = launches,
                  .check =
                      [](const Runtime& runtime, const Parameters& inputs) {
                        const FusedTrial trial(runtime, problem_of(inputs), 0);
                        trial.launch();
                        return trial.verify();
                      },
                  .bytes = bytes,
                  .flops =
                      [](const Parameters& inputs) {
                        return 6 * problem_of(inputs).routing.kept_pairs() * int_of(inputs, "H") *
                               int_of(inputs, "D");
                      },
                  .prepare_timing = prepare_timing,
                  .bucket = bucket,
                  .lookalikes = routing_lookalikes}
      .with_inputs({rows_input("tokens"), routing_input(), ranks_input(), limit_input()});
}

}  // namespace warpkiln::tools
