#include "runtime/operators/gemm_plan.hpp"

#include <fmt/format.h>

#include <limits>
#include <utility>

namespace warpkiln {
namespace {

using device::GemmTiling;
using device::group_size;

void check_box_strides(std::string_view operation, const CheckedTensor& tensor,
                       std::string_view name) {
  const device::StridedRows& strides = tensor.rows();
  if (strides.expert_stride > max_box_stride ||
      std::cmp_greater(strides.stride, std::numeric_limits<std::uint32_t>::max())) {
    refuse(operation, name,
           "has strides that are too large: rows may lie 2^32 bytes apart, and experts 2^40");
  }
}

/// One axis of the tensor map runs over the rows of all experts.
std::int64_t runs_per_expert(std::string_view operation, const CheckedTensor& weights,
                             std::string_view name, std::int64_t experts) {
  if (experts == 0) return 0;
  check_box_strides(operation, weights, name);
  const auto& [data, expert_stride, stride] = weights.rows();
  const std::int64_t run_stride = GemmTiling::weight_run_rows * stride;
  if (stride == 0 || expert_stride % run_stride != 0 ||
      expert_stride / stride * experts > std::numeric_limits<int>::max()) {
    refuse(operation, name,
           fmt::format("has strides [{}, {}, 1], but its experts must lie a multiple of {} rows "
                       "apart, within 2^31 rows",
                       expert_stride, stride, int{GemmTiling::weight_run_rows}));
  }
  return expert_stride / run_stride;
}

}  // namespace

void GemmLaunch::gather(const void* pairs, std::int64_t count, std::int64_t top_k) {
  args.pairs = {.pairs = static_cast<const int*>(pairs),
                .count = static_cast<unsigned>(count),
                .top_k = static_cast<unsigned>(top_k),
                .tokens = static_cast<const unsigned char*>(tokens.data),
                .token_stride = static_cast<unsigned>(tokens.axes[1].stride),
                .weight_columns = 1,
                .weights = {}};
}

void GemmLaunch::start(const Kernel& kernel, Stream stream) {
  kernel.ensure_context();
  args.weights = encode_tensor_map(weights);
  if (args.pairs.tokens == nullptr) {
    args.tokens = encode_tensor_map(tokens);
    tokens.axes[1].box = GemmTiling::small_box_rows;
    args.few_tokens = encode_tensor_map(tokens);
  }
  PlannedLaunch::start(kernel, stream);
}

CheckedFp8 check_tokens(std::string_view operation, const Fp8Tensor& tokens, const Fp8Names& names,
                        std::span<const std::int64_t> rows, const GemmConfig& config) {
  const CheckedFp8 checked{
      {tokens.values, rows_rule(operation, names.values, DType::fp8, rows, config.k, names.shape)},
      {tokens.scales, scales_rule(operation, names.scales, rows, config.k, config.scale_layout)}};
  check_box_strides(operation, checked.values, names.values);
  return checked;
}

CheckedWeights check_weights(std::string_view operation, const Fp8Tensor& weights,
                             const Fp8Names& names, std::int64_t experts,
                             const GemmConfig& config) {
  const std::array<std::int64_t, 2> value_rows{experts, config.n};
  const std::array<std::int64_t, 2> block_rows{experts, ceil_div(config.n, group_size)};
  const int block_columns = config.k / group_size;
  const bool is_column_major = block_columns > 1 && weights.scales.strides[2] != 1;
  const CheckedFp8 checked{{weights.values, rows_rule(operation, names.values, DType::fp8,
                                                      value_rows, config.k, names.shape)},
                           {weights.scales,
                            {.operation = operation,
                             .argument = names.scales,
                             .dtype = DType::fp32,
                             .leading_extents = block_rows,
                             .last_extent = block_columns,
                             .shape_names = "one for each 128 x 128 block",
                             .is_column_major = is_column_major}}};
  const device::StridedRows& scales = checked.scales.rows();
  return {checked,
          {static_cast<const float*>(scales.data), scales.expert_stride,
           is_column_major ? 1 : scales.stride, is_column_major ? scales.stride : 1},
          runs_per_expert(operation, checked.values, names.values, experts)};
}

std::vector<BuiltinKernel> with_gemm_tuning(std::vector<BuiltinKernel> kernels,
                                            const Parameters& tuning) {
  for (auto& [name, parameters] : kernels) {
    if (name == MaskedGemmArgs::kernel_name) parameters = with_tuning(parameters, tuning);
  }
  return kernels;
}

GemmPlanner::GemmPlanner(std::string_view operation, const GemmHints& hints, const Dims& rows,
                         const GemmExtent& extent)
    : operation_(operation), hints_(hints), rows_(rows), extent_(extent) {
  check_hints(operation, "expected_m", hints.expected_m, hints.max_sms);
}

std::optional<GemmBucket> GemmPlanner::bucket() const {
  if (hints_.max_sms) return std::nullopt;
  return GemmBucket::of(extent_);
}

GemmLaunch GemmPlanner::plan(const GemmConfig& config, int sms, const Fp8Rows& tokens,
                             const CheckedWeights& weights, const void* counts,
                             const device::StridedRows& out) const {
  if (extent_.rows * config.n > max_gemm_outputs) {
    refuse(operation_, "out", "is too large: a GEMM may have at most 2^40 results");
  }
  const std::int64_t capacity = rows().back();
  const device::StridedRows& a = tokens.values;
  const device::StridedRows& w = weights.values.rows();
  const std::int64_t run_stride = GemmTiling::weight_run_rows * w.stride;

  GemmLaunch launch{};
  launch.config = launch_config(
      gemm_geometry(config, extent_, std::min(sms, hints_.max_sms.value_or(sms))), hints_.pdl);
  launch.args.rows = {{static_cast<const int*>(counts), static_cast<int>(extent_.experts),
                       static_cast<int>(capacity)},
                      1};
  launch.args.weight_runs_per_expert = weights.runs_per_expert;
  launch.args.token_scales = tokens.scales;
  launch.args.weight_scales = weights.block_scales;
  launch.args.out = out;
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

}  // namespace warpkiln
