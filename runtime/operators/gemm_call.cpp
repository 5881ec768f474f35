#include "runtime/operators/gemm_call.hpp"

namespace warpkiln {
namespace {

using device::GemmTiling;

constexpr std::int64_t max_alignment = 65536;

/// `tokens` decides E and T.
GemmPlanner masked_planner(std::string_view operation, std::string_view name, const Tensor& tokens,
                           const GemmHints& hints) {
  const ShapeCheck shape(operation, name, tokens, 3);
  shape.require_experts(GemmTiling::max_experts);
  shape.require(shape[1] <= max_gemm_rows && shape[0] * shape[1] <= max_gemm_rows,
                too_many_gemm_rows);
  return {
      operation, hints, {shape[0], shape[1]}, {shape[0], shape[0] * shape[1], hints.expected_m}};
}

GemmPlanner planner_of(const MaskedGemmArgs& args) {
  return masked_planner("masked_gemm", "a", args.a.values, args.hints);
}

GemmPlanner planner_of(const MaskedMoeArgs& args) {
  return masked_planner("masked_moe", "recv_x", args.recv_x.values, args.hints);
}

GemmPlanner planner_of(const ContiguousGemmArgs& args) {
  constexpr std::string_view operation = "contiguous_gemm";
  const ShapeCheck tokens(operation, "a", args.a.values, 2);
  const ShapeCheck weights(operation, "w", args.w.values, 3);
  weights.require_experts(GemmTiling::max_experts);
  tokens.require(tokens[0] <= max_gemm_rows, too_many_gemm_rows);
  // Ends that fall back could give every second expert all the rows.
  tokens.require(tokens[0] * weights[0] <= 4 * max_gemm_rows, "E x M may be at most 2^32");
  const std::int64_t mean = ceil_div(tokens[0], std::max<std::int64_t>(weights[0], 1));
  return {operation,
          args.hints,
          {tokens[0]},
          {weights[0], tokens[0], args.hints.expected_m.value_or(mean)}};
}

CheckedTensor check_counts(const GemmPlanner& call, const Tensor& counts, std::string_view name) {
  return {counts, counts_rule(call.operation(), name, call.experts())};
}

CheckedTensor check_output(const GemmPlanner& call, const Tensor& out, int width,
                           std::string_view shape_names) {
  return {
      out,
      rows_rule(call.operation(), "out", DType::bf16, call.rows(), width, shape_names).written()};
}

template <typename Args>
std::optional<GemmLaunch> plan_one(const GemmPlanner& call, const GemmConfig& config,
                                   const Occupancy& occupancy, const Args& args,
                                   const CheckedTensor& counts) {
  const bool is_flat = call.rows().size() == 1;
  const CheckedFp8 a =
      check_tokens(call.operation(), args.a, {"a", "a.scales", is_flat ? "[M, K]" : "[E, T, K]"},
                   call.rows(), config);
  const CheckedWeights w = check_weights(call.operation(), args.w, {"w", "w.scales", "[E, N, K]"},
                                         call.experts(), config);
  const CheckedTensor out =
      check_output(call, args.out, config.n, is_flat ? "[M, N]" : "[E, T, N]");
  out.require_apart_from(a.values, a.scales, w.values, w.scales, counts);
  if (call.is_empty()) return std::nullopt;
  return call.plan(config, occupancy.sms, a.rows(), w, counts.rows().data, out.rows());
}

/// What the masked layer keeps in its workspace: [E, T, D], with column-major scales.
Fp8Tensor activations_in(const void* workspace, const Dims& shape) {
  const auto* const scales =
      static_cast<const std::byte*>(workspace) + shape[0] * shape[1] * shape[2];
  return {Tensor::contiguous(workspace, DType::fp8, shape),
          scale_tensor(scales, shape, ScaleLayout::col_major)};
}

std::int64_t activation_bytes(const Dims& shape) {
  return shape[0] * shape[1] * shape[2] +
         static_cast<std::int64_t>(scale_bytes(shape, ScaleLayout::col_major));
}

}  // namespace

std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const MaskedGemmArgs& args) {
  const GemmPlanner call = planner_of(args);
  return plan_one(call, config, occupancy, args, check_counts(call, args.masked_m, "masked_m"));
}

std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const ContiguousGemmArgs& args) {
  const GemmPlanner call = planner_of(args);
  require_value(args.alignment >= 1 && args.alignment <= max_alignment, call.operation(),
                "alignment", args.alignment, "from 1 to 65536");
  auto launch =
      plan_one(call, config, occupancy, args, check_counts(call, args.row_ends, "row_ends"));
  if (launch) launch->args.rows.alignment = args.alignment;
  return launch;
}

std::optional<std::array<GemmLaunch, 2>> plan_layer(const GemmConfig& up, const GemmConfig& down,
                                                    const Occupancy& occupancy,
                                                    const MaskedMoeArgs& args) {
  const GemmPlanner call = planner_of(args);
  const float limit = checked_limit(call.operation(), args.limit);
  const Dims shape{call.rows()[0], call.rows()[1], down.k};
  const CheckedFp8 x = check_tokens(call.operation(), args.recv_x,
                                    {"recv_x", "recv_x.scales", "[E, T, H]"}, call.rows(), up);
  const CheckedWeights w13 = check_weights(
      call.operation(), args.w13, {"w13", "w13.scales", "[E, 2 D, H]"}, call.experts(), up);
  const CheckedWeights w2 = check_weights(call.operation(), args.w2,
                                          {"w2", "w2.scales", "[E, H, D]"}, call.experts(), down);
  const CheckedTensor counts = check_counts(call, args.masked_m, "masked_m");
  const CheckedTensor out = check_output(call, args.out, down.n, "[E, T, H]");
  const CheckedTensor workspace =
      check_workspace(call.operation(), args.workspace, activation_bytes(shape));
  for (const CheckedTensor& written : {out, workspace}) {
    written.require_apart_from(x.values, x.scales, w13.values, w13.scales, w2.values, w2.scales,
                               counts);
  }
  workspace.require_apart_from(out);
  if (call.is_empty()) return std::nullopt;

  const CheckedFp8 between =
      check_tokens(call.operation(), activations_in(args.workspace.data, shape),
                   {"workspace", "workspace", ""}, call.rows(), down);
  std::array launches{
      call.plan(up, occupancy.sms, x.rows(), w13, counts.rows().data, between.values.rows()),
      call.plan(down, occupancy.sms, between.rows(), w2, counts.rows().data, out.rows())};
  launches[0].args.out_scales = between.scales.rows();
  launches[0].args.limit = limit;
  return launches;
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const MaskedGemmArgs& args) {
  return planner_of(args).bucket();
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const ContiguousGemmArgs& args) {
  return planner_of(args).bucket();
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const MaskedMoeArgs& args) {
  return planner_of(args).bucket();
}

std::vector<BuiltinKernel> MaskedMoe::parameters() const {
  return with_gemm_tuning(
      layer_gemms(masked_moe_schema().resolve({{"H", h},
                                               {"D", d},
                                               {"SCALE_FORMAT", name_of(scale_format)},
                                               {"SCALE_LAYOUT", name_of(scale_layout)},
                                               {"GRID_MODE", name_of(grid_mode)}})),
      tuning);
}

std::size_t MaskedMoe::workspace_bytes(std::int64_t experts, std::int64_t capacity) const {
  return activation_bytes({experts, capacity, d});
}

}  // namespace warpkiln
