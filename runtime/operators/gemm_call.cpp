#include "runtime/operators/gemm_call.hpp"

#include <fmt/format.h>

#include <limits>

#include "runtime/operators/tensor_check.hpp"

namespace warpkiln {
namespace {

using device::GemmTiling;
using device::group_size;

constexpr std::int64_t max_alignment = 65536;

/// How errors call an FP8 argument.
struct Names {
  std::string_view values;
  std::string_view scales;
  std::string_view shape;
};

struct CheckedFp8 {
  CheckedTensor values;
  CheckedTensor scales;
};

struct CheckedWeights : CheckedFp8 {
  bool has_column_major_scales;
  std::int64_t runs_per_expert = 0;
};

/// What all the GEMMs of one call share.
class Call {
 public:
  /// `tokens` decides E and T.
  static Call masked(std::string_view operation, std::string_view name, const Tensor& tokens,
                     const GemmHints& hints) {
    const ShapeCheck shape(operation, name, tokens, 3);
    shape.require_experts(GemmTiling::max_experts);
    shape.require(shape[1] <= max_gemm_rows && shape[0] * shape[1] <= max_gemm_rows, too_many_rows);
    return {
        operation, hints, {shape[0], shape[1]}, {shape[0], shape[0] * shape[1], hints.expected_m}};
  }

  static Call contiguous(const ContiguousGemmArgs& args) {
    constexpr std::string_view operation = "contiguous_gemm";
    const ShapeCheck tokens(operation, "a", args.a.values, 2);
    const ShapeCheck weights(operation, "w", args.w.values, 3);
    weights.require_experts(GemmTiling::max_experts);
    tokens.require(tokens[0] <= max_gemm_rows, too_many_rows);
    // Ends that fall back could give every second expert all the rows.
    tokens.require(tokens[0] * weights[0] <= 4 * max_gemm_rows, "E x M may be at most 2^32");
    const std::int64_t mean = ceil_div(tokens[0], std::max<std::int64_t>(weights[0], 1));
    return {operation,
            args.hints,
            {tokens[0]},
            {weights[0], tokens[0], args.hints.expected_m.value_or(mean)}};
  }

  std::string_view operation() const { return operation_; }
  std::span<const std::int64_t> rows() const { return {rows_.begin(), rows_.end()}; }
  bool is_empty() const { return extent_.experts == 0 || extent_.rows == 0; }

  std::optional<GemmBucket> bucket() const {
    if (hints_.max_sms) return std::nullopt;
    return GemmBucket::of(extent_);
  }

  CheckedFp8 check_tokens(const Fp8Tensor& tokens, const Names& names,
                          const GemmConfig& config) const {
    const CheckedFp8 checked{{tokens.values, rows_rule(operation_, names.values, DType::fp8, rows(),
                                                       config.k, names.shape)},
                             {tokens.scales, scales_rule(operation_, names.scales, rows(), config.k,
                                                         config.scale_layout)}};
    check_box_strides(checked.values, names.values);
    return checked;
  }

  CheckedWeights check_weights(const Fp8Tensor& weights, const Names& names,
                               const GemmConfig& config) const {
    const std::array<std::int64_t, 2> value_rows{extent_.experts, config.n};
    const std::array<std::int64_t, 2> block_rows{extent_.experts, ceil_div(config.n, group_size)};
    const int block_columns = config.k / group_size;
    const bool is_column_major = block_columns > 1 && weights.scales.strides[2] != 1;
    CheckedWeights checked{{{weights.values, rows_rule(operation_, names.values, DType::fp8,
                                                       value_rows, config.k, names.shape)},
                            {weights.scales,
                             {.operation = operation_,
                              .argument = names.scales,
                              .dtype = DType::fp32,
                              .leading_extents = block_rows,
                              .last_extent = block_columns,
                              .shape_names = "one for each 128 x 128 block",
                              .is_column_major = is_column_major}}},
                           is_column_major};
    if (extent_.experts > 0)
      checked.runs_per_expert = runs_per_expert(checked.values, names.values);
    return checked;
  }

  CheckedTensor check_counts(const Tensor& counts, std::string_view name) const {
    return {counts, counts_rule(operation_, name, extent_.experts)};
  }

  CheckedTensor check_output(const Tensor& out, int width, std::string_view shape_names) const {
    return {out, rows_rule(operation_, "out", DType::bf16, rows(), width, shape_names).written()};
  }

  GemmLaunch plan(const GemmConfig& config, const Occupancy& occupancy, const CheckedFp8& tokens,
                  const CheckedWeights& weights, const CheckedTensor& counts,
                  const CheckedTensor& out) const {
    if (extent_.rows * config.n > max_gemm_outputs) {
      refuse(operation_, "out", "is too large: a GEMM may have at most 2^40 results");
    }
    const std::int64_t capacity = rows().back();
    const device::StridedRows& a = tokens.values.rows();
    const device::StridedRows& w = weights.values.rows();
    const device::StridedRows& scales = weights.scales.rows();
    const std::int64_t run_stride = GemmTiling::weight_run_rows * w.stride;
    const int sms = std::min(occupancy.sms, hints_.max_sms.value_or(occupancy.sms));

    GemmLaunch launch{};
    launch.config = launch_config(gemm_geometry(config, extent_, sms), hints_.pdl);
    launch.args.rows = {{static_cast<const int*>(counts.rows().data),
                         static_cast<int>(extent_.experts), static_cast<int>(capacity)},
                        1};
    launch.args.weight_runs_per_expert = weights.runs_per_expert;
    launch.args.token_scales = tokens.scales.rows();
    launch.args.weight_scales = {static_cast<const float*>(scales.data), scales.expert_stride,
                                 weights.has_column_major_scales ? 1 : scales.stride,
                                 weights.has_column_major_scales ? scales.stride : 1};
    launch.args.out = out.rows();
    launch.tokens = {a.data,
                     3,
                     {{{config.k, 1, group_size},
                       {capacity, a.stride, GemmTiling::token_box_rows},
                       {rows_.size() == 2 ? extent_.experts : 1, a.expert_stride, 1}}}};
    // Row 8 j + 2 q + i of a run in shared memory is row 8 q + 2 j + i of the weights.
    launch.weights = {
        w.data,
        5,
        {{{config.k, 1, group_size},
          {2, w.stride, 2},
          {4, 8 * w.stride, 4},
          {4, 2 * w.stride, 4},
          {(extent_.experts - 1) * weights.runs_per_expert + config.n / GemmTiling::weight_run_rows,
           run_stride, GemmTiling::weight_box_rows / GemmTiling::weight_run_rows}}}};
    return launch;
  }

 private:
  static constexpr std::string_view too_many_rows = "it may have at most 2^30 rows";

  Call(std::string_view operation, const GemmHints& hints, const Dims& rows,
       const GemmExtent& extent)
      : operation_(operation), hints_(hints), rows_(rows), extent_(extent) {
    check_hints(operation, "expected_m", hints.expected_m, hints.max_sms);
  }

  void check_box_strides(const CheckedTensor& tensor, std::string_view name) const {
    const device::StridedRows& strides = tensor.rows();
    if (strides.expert_stride > max_box_stride ||
        strides.stride > max_box_stride / GemmTiling::weight_run_rows) {
      refuse(operation_, name,
             "has strides that are too large: rows may lie 2^35 bytes apart, and experts 2^40");
    }
  }

  /// One axis of the tensor map runs over the rows of all experts.
  std::int64_t runs_per_expert(const CheckedTensor& weights, std::string_view name) const {
    check_box_strides(weights, name);
    const auto& [data, expert_stride, stride] = weights.rows();
    const std::int64_t run_stride = GemmTiling::weight_run_rows * stride;
    if (stride == 0 || expert_stride % run_stride != 0 ||
        expert_stride / stride * extent_.experts > std::numeric_limits<int>::max()) {
      refuse(operation_, name,
             fmt::format("has strides [{}, {}, 1], but its experts must lie a multiple of {} rows "
                         "apart, within 2^31 rows",
                         expert_stride, stride, int{GemmTiling::weight_run_rows}));
    }
    return expert_stride / run_stride;
  }

  std::string_view operation_;
  const GemmHints& hints_;
  Dims rows_;
  GemmExtent extent_;
};

Call call_of(const MaskedGemmArgs& args) {
  return Call::masked("masked_gemm", "a", args.a.values, args.hints);
}

Call call_of(const MaskedMoeArgs& args) {
  return Call::masked("masked_moe", "recv_x", args.recv_x.values, args.hints);
}

template <typename Args>
std::optional<GemmLaunch> plan_one(const Call& call, const GemmConfig& config,
                                   const Occupancy& occupancy, const Args& args,
                                   const CheckedTensor& counts) {
  const bool is_flat = call.rows().size() == 1;
  const CheckedFp8 a =
      call.check_tokens(args.a, {"a", "a.scales", is_flat ? "[M, K]" : "[E, T, K]"}, config);
  const CheckedWeights w = call.check_weights(args.w, {"w", "w.scales", "[E, N, K]"}, config);
  const CheckedTensor out = call.check_output(args.out, config.n, is_flat ? "[M, N]" : "[E, T, N]");
  out.require_apart_from(a.values, a.scales, w.values, w.scales, counts);
  if (call.is_empty()) return std::nullopt;
  return call.plan(config, occupancy, a, w, counts, out);
}

/// What the masked layer keeps in its workspace: [E, T, D], with column-major scales.
Fp8Tensor activations_in(const void* workspace, const Dims& shape) {
  const auto* const scales =
      static_cast<const std::byte*>(workspace) + shape[0] * shape[1] * shape[2];
  return {Tensor::contiguous(workspace, DType::fp8, shape),
          scale_tensor(scales, shape, ScaleLayout::col_major)};
}

std::size_t activation_bytes(const Dims& shape) {
  return shape[0] * shape[1] * shape[2] + scale_bytes(shape, ScaleLayout::col_major);
}

CheckedTensor check_workspace(const Call& call, const Tensor& workspace, const Dims& activations) {
  const ShapeCheck shape(call.operation(), "workspace", workspace, 1);
  if (const std::size_t needed = activation_bytes(activations);
      static_cast<std::size_t>(shape[0]) < needed) {
    shape.refuse_shape(fmt::format("must hold at least {} bytes", needed));
  }
  return {workspace, rows_rule(call.operation(), "workspace", DType::uint8, {}, shape[0], "")};
}

}  // namespace

void GemmLaunch::start(const Kernel& kernel, Stream stream) {
  kernel.ensure_context();
  args.weights = encode_tensor_map(weights);
  args.tokens = encode_tensor_map(tokens);
  tokens.axes[1].box = GemmTiling::small_box_rows;
  args.few_tokens = encode_tensor_map(tokens);
  PlannedLaunch::start(kernel, stream);
}

std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const MaskedGemmArgs& args) {
  const Call call = call_of(args);
  return plan_one(call, config, occupancy, args, call.check_counts(args.masked_m, "masked_m"));
}

std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const ContiguousGemmArgs& args) {
  const Call call = Call::contiguous(args);
  require_value(args.alignment >= 1 && args.alignment <= max_alignment, call.operation(),
                "alignment", args.alignment, "from 1 to 65536");
  auto launch =
      plan_one(call, config, occupancy, args, call.check_counts(args.row_ends, "row_ends"));
  if (launch) launch->args.rows.alignment = args.alignment;
  return launch;
}

std::optional<std::array<GemmLaunch, 2>> plan_layer(const GemmConfig& up, const GemmConfig& down,
                                                    const Occupancy& occupancy,
                                                    const MaskedMoeArgs& args) {
  const Call call = call_of(args);
  const float limit = checked_limit(call.operation(), args.limit);
  const Dims shape{call.rows()[0], call.rows()[1], down.k};
  const CheckedFp8 x = call.check_tokens(args.recv_x, {"recv_x", "recv_x.scales", "[E, T, H]"}, up);
  const CheckedWeights w13 = call.check_weights(args.w13, {"w13", "w13.scales", "[E, 2 D, H]"}, up);
  const CheckedWeights w2 = call.check_weights(args.w2, {"w2", "w2.scales", "[E, H, D]"}, down);
  const CheckedTensor counts = call.check_counts(args.masked_m, "masked_m");
  const CheckedTensor out = call.check_output(args.out, down.n, "[E, T, H]");
  const CheckedTensor workspace = check_workspace(call, args.workspace, shape);
  for (const CheckedTensor& written : {out, workspace}) {
    written.require_apart_from(x.values, x.scales, w13.values, w13.scales, w2.values, w2.scales,
                               counts);
  }
  workspace.require_apart_from(out);
  if (call.is_empty()) return std::nullopt;

  const CheckedFp8 between = call.check_tokens(activations_in(args.workspace.data, shape),
                                               {"workspace", "workspace", ""}, down);
  std::array launches{call.plan(up, occupancy, x, w13, counts, between.values),
                      call.plan(down, occupancy, between, w2, counts, out)};
  launches[0].args.out_scales = between.scales.rows();
  launches[0].args.limit = limit;
  return launches;
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const MaskedGemmArgs& args) {
  return call_of(args).bucket();
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const ContiguousGemmArgs& args) {
  return Call::contiguous(args).bucket();
}

std::optional<GemmBucket> bucket_of(const GemmConfig& /*config*/, const MaskedMoeArgs& args) {
  return call_of(args).bucket();
}

std::array<Parameters, 2> MaskedMoe::parameters() const {
  auto gemms =
      masked_moe_gemms(masked_moe_schema().resolve({{"H", h},
                                                    {"D", d},
                                                    {"SCALE_FORMAT", name_of(scale_format)},
                                                    {"SCALE_LAYOUT", name_of(scale_layout)},
                                                    {"GRID_MODE", name_of(grid_mode)}}));
  for (Parameters& gemm : gemms) gemm = with_tuning(gemm, tuning);
  return gemms;
}

std::size_t MaskedMoe::workspace_bytes(std::int64_t experts, std::int64_t capacity) const {
  return activation_bytes({experts, capacity, d});
}

}  // namespace warpkiln
