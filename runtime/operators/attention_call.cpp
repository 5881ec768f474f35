#include "runtime/operators/attention_call.hpp"

#include <fmt/format.h>

#include <cmath>

namespace warpkiln {
namespace {

using device::AttentionTiling;

/// `inner` is contiguous, and a box has `box_rows` of the `rows`, which lie token_stride apart.
BoxLayout boxes_of(std::string_view operation, std::string_view name,
                   const device::HeadRows& tensor, std::int64_t inner, std::int64_t rows,
                   unsigned box_rows, std::int64_t heads, std::int64_t batch) {
  if (std::max({tensor.token_stride, tensor.head_stride, tensor.sequence_stride}) > max_box_stride)
    refuse(operation, name, "has a stride of 2^40 or more");
  return {tensor.data,
          5,
          {{{inner, 1, AttentionTiling::box_bytes},
            {rows, tensor.token_stride, box_rows},
            {heads, tensor.head_stride, 1},
            {batch, tensor.sequence_stride, 1},
            {1, 0, 1}}}};
}

float checked_scale(std::string_view operation, const AttentionOptions& options, int head_dim) {
  const float scale = options.softmax_scale.value_or(1 / std::sqrt(static_cast<float>(head_dim)));
  require_value(scale >= 0 && std::isfinite(scale), operation, "softmax_scale", scale,
                "finite and not negative");
  return scale;
}

}  // namespace

void AttentionLaunch::start(const Kernel& kernel, Stream stream) {
  kernel.ensure_context();
  args.q = encode_tensor_map(q);
  args.k = encode_tensor_map(k);
  args.v = encode_tensor_map(v);
  if (args.tickets != nullptr && !are_tickets_zeroed) {
    PlannedLaunch zeroing{args, launch_config({1, config.block.x, 0}, config.pdl)};
    zeroing.args.only_zeroes_tickets = true;
    zeroing.start(kernel, stream);
  }
  PlannedLaunch::start(kernel, stream);
}

std::optional<AttentionLaunch> plan_launch(const AttentionConfig& config,
                                           const Occupancy& occupancy, const AttentionFp8Args& args,
                                           std::string_view operation) {
  const Fp8Qkv& qkv = args.qkv;
  if (qkv.v_layout != config.v_layout) {
    refuse(operation, "v_layout",
           fmt::format("is {}, but the handle is for {}", name_of(qkv.v_layout),
                       name_of(config.v_layout)));
  }
  check_hints(operation, "", std::nullopt, args.options.max_sms);
  const float softmax_scale = checked_scale(operation, args.options, config.head_dim);
  const AttentionExtent extent =
      attention_extent(operation, config.head_dim, qkv.q.values, qkv.k.values, args.packed);
  const AttentionTensors tensors(operation, extent);
  const HeadTensor q = tensors.queries("q", qkv.q.values, DType::fp8, Access::read);
  const HeadTensor k = tensors.keys("k", qkv.k.values, DType::fp8, Access::read);
  const HeadTensor v = tensors.transposed("v", qkv.v.values, qkv.v_layout, Access::read);
  const HeadTensor q_scales = tensors.scales("q.scales", qkv.q.scales, Access::read);
  const HeadTensor k_scales = tensors.scales("k.scales", qkv.k.scales, Access::read);
  const HeadTensor v_scales = tensors.scales("v.scales", qkv.v.scales, Access::read);
  const HeadTensor offsets = tensors.per_row("score_offsets", qkv.score_offsets, Access::read);
  const CheckedSinks sinks = tensors.sinks(qkv.sinks, Access::read);
  const CheckedSequences sequences = tensors.sequences(args.packed);
  const HeadTensor out = tensors.queries("out", args.out, DType::bf16, Access::written);
  const HeadTensor lse = tensors.per_row("lse", args.lse, Access::written);
  const CheckedTensor workspace =
      check_workspace(operation, args.workspace, AttentionFp8::workspace_bytes());
  for (const auto* written : std::initializer_list<const CheckedTensor*>{&out, &lse, &workspace}) {
    written->require_apart_from(q, k, v, q_scales, k_scales, v_scales, sinks.keys, sinks.scores,
                                sinks.values, sequences.query_starts, sequences.key_starts);
  }
  out.require_apart_from(lse, workspace, offsets);
  workspace.require_apart_from(lse, offsets);
  // A row's offset is read by the thread that then writes its log-sum-exp.
  if (lse.heads != offsets.heads) lse.require_apart_from(offsets);
  if (extent.sequences == 0 || extent.queries == 0) return std::nullopt;

  const AttentionGeometry geometry =
      attention_geometry(config, extent, args.options.causal,
                         std::min(occupancy.sms, args.options.max_sms.value_or(occupancy.sms)));
  const std::int64_t batch = extent.in_all(1);
  AttentionLaunch launch{
      {{.q = {},
        .k = {},
        .v = {},
        .queries = sequences.queries,
        .keys = sequences.keys,
        .sequences = static_cast<unsigned>(extent.sequences),
        .kv_heads = static_cast<unsigned>(extent.kv_heads),
        .group_heads = static_cast<unsigned>(extent.heads / extent.kv_heads),
        .job_strips = geometry.job_strips,
        .is_causal = args.options.causal,
        .softmax_scale = softmax_scale,
        .q_scales = q_scales.heads,
        .k_scales = k_scales.heads,
        .v_scales = v_scales.heads,
        .out = out.heads,
        .lse = lse.heads,
        .score_offsets = offsets.heads,
        .sinks = sinks.rows(),
        .tickets = geometry.draws_tickets ? static_cast<unsigned*>(workspace.rows().data) : nullptr,
        .only_zeroes_tickets = false},
       launch_config(geometry, args.options.pdl)},
      boxes_of(operation, "q", q.heads, extent.head_dim, extent.queries,
               AttentionTiling::strip_rows, extent.heads, batch),
      boxes_of(operation, "k", k.heads, extent.head_dim, extent.keys, AttentionTiling::tile_keys,
               extent.kv_heads, batch),
      boxes_of(operation, "v", v.heads, extent.key_columns(qkv.v_layout), extent.head_dim,
               config.head_dim, extent.kv_heads, batch)};
  if (extent.keys == 0) {
    // A tensor map cannot be empty. Each job loads one tile, and uses none of it.
    const device::HeadRows any{q.heads.data, 0, 0, 0};
    launch.k = boxes_of(operation, "k", any, extent.head_dim, 1, AttentionTiling::tile_keys, 1, 1);
    launch.v = boxes_of(operation, "v", any, extent.head_dim, 1, config.head_dim, 1, 1);
  }
  return launch;
}

std::optional<AttentionBucket> attention_bucket(const AttentionExtent& extent,
                                                const AttentionOptions& options) {
  if (options.max_sms) return std::nullopt;
  return AttentionBucket::of(extent, options.causal);
}

std::optional<AttentionBucket> bucket_of(const AttentionConfig& config,
                                         const AttentionFp8Args& args) {
  return attention_bucket(attention_extent("attention_fp8", config.head_dim, args.qkv.q.values,
                                           args.qkv.k.values, args.packed),
                          args.options);
}

}  // namespace warpkiln
