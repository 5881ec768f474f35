#include "runtime/operators/qkv_call.hpp"

namespace warpkiln {
namespace {

using device::QkvArgs;
using device::QkvStep;

constexpr std::string_view own_name = QuantizeQkvArgs::kernel_name;

bool is_per_tensor(std::string_view operation, const AttentionExtent& extent, const Fp8Qkv& out) {
  const bool is_single = AttentionTensors::is_single(out.q.scales);
  if (AttentionTensors::is_single(out.k.scales) != is_single ||
      AttentionTensors::is_single(out.v.scales) != is_single)
    refuse(operation, "out", "mixes single scales with scales for each head");
  return is_single && extent.sequences * extent.kv_heads > 1;
}

}  // namespace

void QkvLaunch::start(const Kernel& kernel, Stream stream) {
  const unsigned chunks = config.grid.x;
  const auto run = [&](QkvStep step, unsigned ctas) {
    args.step = step;
    config.grid = ctas;
    PlannedLaunch::start(kernel, stream);
  };
  run(QkvStep::survey, chunks);
  run(QkvStep::bound, args.sequences * args.all_heads());
  if (args.is_per_tensor) run(QkvStep::pool, QkvArgs::part_count);
  const unsigned later_chunks = args.finds_sinks() ? args.parts[QkvArgs::k].first_cta : 0;
  args.end_chunk = chunks;
  run(QkvStep::write, chunks - later_chunks);
  args.end_chunk = later_chunks;
  run(QkvStep::write, later_chunks);
}

std::optional<QkvLaunch> plan_quantizer(std::string_view operation, const AttentionExtent& extent,
                                        const QuantizeQkvArgs& args) {
  const AttentionTensors tensors(operation, extent);
  const Fp8Qkv& out = args.out;
  const std::array inputs{tensors.queries("q", args.q, DType::bf16, Access::read),
                          tensors.keys("k", args.k, DType::bf16, Access::read),
                          tensors.keys("v", args.v, DType::bf16, Access::read)};
  const CheckedSequences sequences = tensors.sequences(args.packed);
  const QkvWorkspace places = QkvWorkspace::of(extent);
  const CheckedSinks sinks = tensors.sinks(out.sinks, Access::written);
  const std::array<HeadTensor, 11> written{
      tensors.queries("out.q", out.q.values, DType::fp8, Access::written),
      tensors.keys("out.k", out.k.values, DType::fp8, Access::written),
      tensors.transposed("out.v", out.v.values, out.v_layout, Access::written),
      tensors.scales("out.q.scales", out.q.scales, Access::written),
      tensors.scales("out.k.scales", out.k.scales, Access::written),
      tensors.scales("out.v.scales", out.v.scales, Access::written),
      tensors.per_row("out.score_offsets", out.score_offsets, Access::written),
      sinks.keys,
      sinks.scores,
      sinks.values,
      HeadTensor{check_workspace(operation, args.workspace, places.bytes)}};
  for (std::size_t i = 0; i < written.size(); ++i) {
    written[i].require_apart_from(inputs[0], inputs[1], inputs[2], sequences.query_starts,
                                  sequences.key_starts);
    for (std::size_t other = 0; other < i; ++other) written[i].require_apart_from(written[other]);
  }
  const HeadTensor& offsets = written[2 * std::size_t{QkvArgs::part_count}];
  auto* const scratch = static_cast<std::byte*>(written.back().rows().data);
  const bool has_single_scales = is_per_tensor(operation, extent, out);
  if (extent.sequences == 0) return std::nullopt;

  QkvArgs planned{.parts = {},
                  .step = QkvStep::survey,
                  .end_chunk = 0,
                  .sequences = static_cast<unsigned>(extent.sequences),
                  .group_heads = static_cast<unsigned>(extent.heads / extent.kv_heads),
                  .centers_keys = args.center_keys,
                  .rotates = args.rotate,
                  .is_per_tensor = has_single_scales,
                  .is_v_permuted = out.v_layout == VLayout::permuted,
                  .score_offsets = offsets.heads,
                  .sinks = sinks.rows(),
                  .surveys = reinterpret_cast<device::ChannelSurvey*>(scratch),
                  .bounds = reinterpret_cast<device::HeadBounds*>(scratch + places.bounds),
                  .means = reinterpret_cast<float*>(scratch + places.means),
                  .best_keys = reinterpret_cast<unsigned long long*>(scratch + places.best_keys),
                  .tickets = nullptr};
  unsigned heads_before = 0;
  unsigned ctas = 0;
  for (unsigned part = 0; part < QkvArgs::part_count; ++part) {
    const device::Sequences tokens = part == QkvArgs::q ? sequences.queries : sequences.keys;
    const auto heads = static_cast<unsigned>(part == QkvArgs::q ? extent.heads : extent.kv_heads);
    const auto chunks = static_cast<unsigned>(chunks_of(extent, tokens.tokens));
    planned.parts[part] = {inputs[part].heads,
                           written[part].heads,
                           written[QkvArgs::part_count + part].heads,
                           tokens,
                           heads,
                           heads_before,
                           ctas,
                           chunks / planned.sequences};
    heads_before += heads;
    ctas += chunks * heads;
  }
  return {{{planned, launch_config({ctas, QkvConfig::threads(), 0}, args.pdl)}}};
}

std::optional<QkvLaunch> plan_launch(const QkvConfig& config, const Occupancy& /*occupancy*/,
                                     const QuantizeQkvArgs& args) {
  if (args.center_keys && !args.out.score_offsets)
    refuse(own_name, "out.score_offsets",
           "is missing, but with centred keys the log-sum-exp needs it");
  return plan_quantizer(
      own_name, attention_extent(own_name, config.head_dim, args.q, args.k, args.packed), args);
}

TokenBucket qkv_bucket(const AttentionExtent& extent) {
  return TokenBucket::of(extent.in_all(extent.queries));
}

TokenBucket bucket_of(const QkvConfig& config, const QuantizeQkvArgs& args) {
  return qkv_bucket(attention_extent(own_name, config.head_dim, args.q, args.k, args.packed));
}

std::size_t QuantizeQkv::workspace_bytes(const AttentionSizes& sizes) const {
  return QkvWorkspace::of(attention_extent(own_name, head_dim, sizes)).bytes;
}

}  // namespace warpkiln
