#include "runtime/operators/sorted_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generator/declaration.hpp"

namespace warpkiln {
namespace {

using device::GemmTiling;

constexpr std::string_view align_name = "moe_align_block_size";
constexpr std::string_view gemm_name = "sorted_gemm";

/// Of a vector of int32, which must have at least `least`.
std::int64_t length_of(std::string_view operation, std::string_view name, const Tensor& table,
                       std::int64_t least = 0) {
  const ShapeCheck shape(operation, name, table, 1);
  if (shape[0] < least) shape.refuse_shape(fmt::format("must hold at least {} values", least));
  shape.require(shape[0] <= std::numeric_limits<int>::max(), "must hold fewer than 2^31 values");
  return shape[0];
}

TensorRule table_rule(std::string_view operation, std::string_view name, std::int64_t length) {
  return {operation, name, DType::int32, {}, length, "[1]"};
}

std::int64_t pairs_of(const SortedGemmArgs& args) {
  const ShapeCheck tokens(gemm_name, "a", args.a.values, 2);
  require_value(args.top_k >= 1 && args.top_k <= max_gemm_rows, gemm_name, "top_k", args.top_k,
                "from 1 to 2^30");
  tokens.require(tokens[0] <= max_gemm_rows / args.top_k, "its rows x top_k may be at most 2^30");
  return tokens[0] * args.top_k;
}

/// Its rows are those that both tables have room for.
GemmPlanner planner_of(const SortedGemmArgs& args) {
  const std::int64_t pairs = pairs_of(args);
  const ShapeCheck weights(gemm_name, "w", args.w.values, 3);
  weights.require_experts(GemmTiling::max_experts);
  weights.require(weights[0] > 0, "must have an expert");
  require_value(args.block_size >= 1 && args.block_size <= max_block_size, gemm_name, "block_size",
                args.block_size, "from 1 to 256");
  const std::int64_t length = length_of(gemm_name, "sorted_token_ids", args.sorted_token_ids);
  const std::int64_t blocks = length_of(gemm_name, "expert_ids", args.expert_ids);
  const std::int64_t rows = std::min(length, blocks * args.block_size);
  ShapeCheck(gemm_name, "sorted_token_ids", args.sorted_token_ids, 1)
      .require(rows <= max_gemm_rows, too_many_gemm_rows);
  return {gemm_name,
          args.hints,
          {rows},
          {weights[0], rows, args.hints.expected_m.value_or(ceil_div(pairs, weights[0]))}};
}

CheckedTensor check_routing_weights(const std::optional<Tensor>& weights, std::int64_t pairs) {
  if (!weights) return {};
  const ShapeCheck shape(gemm_name, "topk_weights", *weights, 2);
  if (shape[0] > max_gemm_rows || shape[1] > max_gemm_rows || shape[0] * shape[1] != pairs)
    shape.refuse_shape(fmt::format("must have a weight for each of the {} pairs", pairs));
  return {*weights, slots_rule(gemm_name, "topk_weights", DType::fp32, {weights->shape.begin(), 1},
                               shape[1])};
}

}  // namespace

AlignLaunch AlignLaunch::plan(const AlignConfig& config, const device::PairIds& ids,
                              void* cta_counts, std::int64_t table_length, bool pdl) {
  const AlignGeometry geometry = align_geometry(config, ids.pairs, table_length);
  AlignLaunch launch{};
  launch.config = launch_config(geometry, pdl);
  launch.args.ids = ids;
  launch.args.step =
      geometry.counts_first ? device::AlignStep::count : device::AlignStep::count_and_place;
  launch.args.warp_pairs = geometry.warp_pairs;
  launch.args.cta_counts = static_cast<unsigned*>(cta_counts);
  return launch;
}

void AlignLaunch::start(const Kernel& kernel, Stream stream) {
  if (args.step == device::AlignStep::count) {
    PlannedLaunch::start(kernel, stream);
    args.step = device::AlignStep::place;
  }
  PlannedLaunch::start(kernel, stream);
}

CheckedIds::CheckedIds(std::string_view operation, const AlignConfig& align, const Tensor& topk_ids,
                       const std::optional<Tensor>& expert_map, std::int64_t mapped_experts)
    : config(align),
      tokens(ShapeCheck(operation, "topk_ids", topk_ids, 2)[0]),
      global_experts(mapped_experts),
      ids(topk_ids,
          slots_rule(operation, "topk_ids", config.has_wide_ids ? DType::int64 : DType::int32,
                     {&tokens, 1}, config.top_k)) {
  if (expert_map) map = {*expert_map, counts_rule(operation, "expert_map", global_experts)};
}

device::PairIds CheckedIds::pairs(std::int64_t first, std::int64_t count) const {
  const device::StridedRows rows = ids.rows_from(first);
  return {rows.data,
          rows.stride,
          static_cast<unsigned>(count * config.top_k),
          static_cast<const int*>(map.rows().data),
          static_cast<unsigned>(global_experts),
          static_cast<unsigned>(config.experts)};
}

std::optional<AlignLaunch> plan_launch(const AlignConfig& config, const Occupancy& /*occupancy*/,
                                       const MoeAlignArgs& args) {
  const ShapeCheck shape(align_name, "topk_ids", args.topk_ids, 2);
  shape.require(shape[0] <= max_align_pairs / config.top_k, "it may have at most 2^30 ids");
  const CheckedIds ids(align_name, config, args.topk_ids, args.expert_map, config.experts);
  const std::int64_t pairs = ids.tokens * config.top_k;
  const std::int64_t least = align_length(pairs, config.experts, config.block_rows);
  const std::int64_t length =
      length_of(align_name, "sorted_token_ids", args.sorted_token_ids, least);
  const std::int64_t blocks =
      length_of(align_name, "expert_ids", args.expert_ids, least / config.block_rows);
  const CheckedTensor sorted(args.sorted_token_ids,
                             table_rule(align_name, "sorted_token_ids", length).written());
  const CheckedTensor experts(args.expert_ids,
                              table_rule(align_name, "expert_ids", blocks).written());
  const CheckedTensor used(args.num_padded, table_rule(align_name, "num_padded", 1).written());
  const std::int64_t needed = align_workspace_bytes(pairs, config.experts);
  const CheckedTensor workspace =
      needed == 0 ? CheckedTensor() : check_workspace(align_name, args.workspace, needed);
  sorted.require_apart_from(ids.ids, ids.map);
  experts.require_apart_from(ids.ids, ids.map, sorted);
  used.require_apart_from(ids.ids, ids.map, sorted, experts);
  workspace.require_apart_from(ids.ids, ids.map, sorted, experts, used);

  AlignLaunch launch =
      AlignLaunch::plan(config, ids.pairs(0, ids.tokens), workspace.rows().data, length, args.pdl);
  launch.args.sorted = static_cast<unsigned*>(sorted.rows().data);
  launch.args.block_experts = static_cast<unsigned*>(experts.rows().data);
  launch.args.num_padded = static_cast<unsigned*>(used.rows().data);
  launch.args.sorted_length = length;
  launch.args.table_blocks = blocks;
  return launch;
}

std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const SortedGemmArgs& args) {
  const GemmPlanner planner = planner_of(args);
  const std::int64_t pairs = pairs_of(args);
  const std::int64_t rows = planner.rows().front();
  const CheckedFp8 a = check_tokens(gemm_name, args.a, {"a", "a.scales", "[M, K]"},
                                    {args.a.values.shape.begin(), 1}, config);
  const CheckedWeights w =
      check_weights(gemm_name, args.w, {"w", "w.scales", "[E, N, K]"}, planner.experts(), config);
  const CheckedTensor sorted(args.sorted_token_ids, table_rule(gemm_name, "sorted_token_ids",
                                                               args.sorted_token_ids.shape[0]));
  const CheckedTensor experts(args.expert_ids,
                              table_rule(gemm_name, "expert_ids", args.expert_ids.shape[0]));
  const CheckedTensor used(args.num_padded, table_rule(gemm_name, "num_padded", 1));
  const CheckedTensor weights = check_routing_weights(args.topk_weights, pairs);
  const CheckedTensor out(
      args.out,
      rows_rule(gemm_name, "out", DType::bf16, {&pairs, 1}, config.n, "[M x top_k, N]").written());
  out.require_apart_from(a.values, a.scales, w.values, w.scales, sorted, experts, used, weights);
  // Each block of the table may be a tile of its own.
  ShapeCheck(gemm_name, "expert_ids", args.expert_ids, 1)
      .require(ceil_div(rows, args.block_size) * config.n <= max_gemm_outputs / 8,
               "its blocks x N may be at most 2^37");
  if (planner.is_empty() || pairs == 0) return std::nullopt;

  GemmLaunch launch = planner.plan(config, occupancy.sms, a.rows(), w, nullptr, out.rows());
  launch.gather(sorted.rows().data, pairs, args.top_k);
  launch.args.pairs.weights = weights.rows();
  if (args.topk_weights) launch.args.pairs.weight_columns = args.topk_weights->shape[1];
  launch.args.table = {static_cast<const int*>(experts.rows().data),
                       static_cast<const int*>(used.rows().data), static_cast<int>(rows),
                       static_cast<unsigned>(args.block_size),
                       static_cast<unsigned>(planner.experts())};
  return launch;
}

TokenBucket bucket_of(const AlignConfig& /*config*/, const MoeAlignArgs& args) {
  return TokenBucket::of(args.topk_ids.shape[0]);
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const SortedGemmArgs& args) {
  return planner_of(args).bucket();
}

std::int64_t MoeAlign::sorted_length(std::int64_t tokens) const {
  find_kernel(MoeAlignArgs::kernel_name).schema.check("BLOCK_SIZE_M", block_size);
  return align_length(tokens * top_k, num_experts, block_size);
}

std::size_t MoeAlign::workspace_bytes(std::int64_t tokens) const {
  return align_workspace_bytes(tokens * top_k, num_experts);
}

}  // namespace warpkiln
