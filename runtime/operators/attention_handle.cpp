// Attention from bf16: the quantiser writes into the workspace, and FP8 attention reads it there.

#include "runtime/operators/attention_handle.hpp"

#include "generator/arithmetic.hpp"

namespace warpkiln {
namespace {

constexpr std::string_view operation = "attention";

/// V^T's rows start on whole sectors of L2.
constexpr std::int64_t column_multiple = 32;

/// Hands out a workspace from its start. Without one, it only counts.
class WorkspaceCutter {
 public:
  explicit WorkspaceCutter(const void* start = nullptr)
      : start_(static_cast<const std::byte*>(start)) {}

  Tensor take(DType dtype, const Dims& shape) {
    Tensor tensor = Tensor::contiguous(start_ == nullptr ? nullptr : start_ + used_, dtype, shape);
    used_ +=
        round_up(shape[0] * tensor.strides[0] * static_cast<std::int64_t>(size_of(dtype)), 256);
    return tensor;
  }

  std::int64_t used() const { return used_; }

 private:
  const std::byte* start_;
  std::int64_t used_ = 0;
};

struct Intermediates {
  Intermediates(const AttentionExtent& extent, std::int64_t columns, WorkspaceCutter& cutter)
      : tickets(cutter.take(DType::uint8, {AttentionFp8::workspace_bytes()})),
        surveys(cutter.take(DType::uint8, {QkvWorkspace::of(extent).bytes})) {
    const AttentionTensors tensors(operation, extent);
    const auto fp8 = [&](const Dims& shape) -> Fp8Tensor {
      return {cutter.take(DType::fp8, tensors.shape(shape)),
              cutter.take(DType::fp32, {extent.sequences, extent.kv_heads})};
    };
    qkv = {fp8({extent.sequences, extent.queries, extent.heads, extent.head_dim}),
           fp8({extent.sequences, extent.keys, extent.kv_heads, extent.head_dim}),
           fp8({extent.sequences, extent.kv_heads, extent.head_dim, columns}), VLayout::permuted};
    qkv.sinks = {
        cutter.take(DType::int32, {extent.sequences, extent.kv_heads}),
        cutter.take(DType::fp32, tensors.shape({extent.sequences, extent.heads, extent.queries})),
        cutter.take(DType::bf16, {extent.sequences, extent.kv_heads, extent.head_dim})};
  }

  Tensor tickets;
  Tensor surveys;
  Fp8Qkv qkv;
};

/// The same whether or not the sequences are packed.
std::int64_t workspace_bytes_of(AttentionExtent extent) {
  extent.queries = extent.in_all(extent.queries);
  extent.keys = extent.in_all(extent.keys);
  extent.is_packed = true;
  WorkspaceCutter cutter;
  const Intermediates counted(extent, extent.keys + column_multiple * (extent.sequences + 1),
                              cutter);
  return cutter.used();
}

}  // namespace

std::optional<AttentionLaunches> plan_attention(const AttentionConfig& config,
                                                const Occupancy& occupancy,
                                                const AttentionArgs& args) {
  const AttentionExtent extent =
      attention_extent(operation, config.head_dim, args.q, args.k, args.packed);
  const AttentionTensors tensors(operation, extent);
  const HeadTensor q = tensors.queries("q", args.q, DType::bf16, Access::read);
  const HeadTensor k = tensors.keys("k", args.k, DType::bf16, Access::read);
  const HeadTensor v = tensors.keys("v", args.v, DType::bf16, Access::read);
  const HeadTensor out = tensors.queries("out", args.out, DType::bf16, Access::written);
  const HeadTensor lse = tensors.per_row("lse", args.lse, Access::written);
  const CheckedSequences sequences = tensors.sequences(args.packed);
  const CheckedTensor workspace =
      check_workspace(operation, args.workspace, workspace_bytes_of(extent));
  workspace.require_apart_from(q, k, v, out, lse, sequences.query_starts, sequences.key_starts);
  lse.require_apart_from(q, k, v, sequences.query_starts, sequences.key_starts);

  WorkspaceCutter cutter(workspace.rows().data);
  Intermediates between(extent, round_up(extent.key_columns(VLayout::permuted), column_multiple),
                        cutter);
  between.qkv.score_offsets = args.lse;
  auto quantize = plan_quantizer(operation, extent,
                                 {.q = args.q,
                                  .k = args.k,
                                  .v = args.v,
                                  .packed = args.packed,
                                  .out = between.qkv,
                                  .workspace = between.surveys,
                                  .pdl = args.options.pdl});
  auto attend = plan_launch(
      config, occupancy,
      {between.qkv, args.packed, args.out, args.lse, between.tickets, args.options}, operation);
  if (!quantize || !attend) return std::nullopt;
  quantize->args.tickets = attend->args.tickets;
  attend->are_tickets_zeroed = true;
  return {{*quantize, *attend}};
}

struct AttentionHandle::Kernels {
  AttentionVariants attend;
  QkvVariants quantize;
};

AttentionHandle::AttentionHandle(const Runtime& runtime,
                                 const std::vector<BuiltinKernel>& kernels) {
  const std::vector<TunedKernel> loaded = runtime.get_tuned(kernels);
  kernels_ = std::make_shared<Kernels>(
      Kernels{AttentionVariants(loaded.at(0)), QkvVariants(loaded.at(1))});
}

void AttentionHandle::operator()(const AttentionArgs& args, Stream stream) const {
  const AttentionExtent extent = attention_extent(
      operation, kernels_->attend.untuned().config.head_dim, args.q, args.k, args.packed);
  const auto& [kernel, config, occupancy] =
      kernels_->attend.in_bucket(attention_bucket(extent, args.options));
  if (auto launches = plan_attention(config, occupancy, args)) {
    launches->quantize.start(kernels_->quantize.in_bucket(qkv_bucket(extent)).kernel, stream);
    launches->attend.start(kernel, stream);
  }
}

std::vector<BuiltinKernel> Attention::parameters() const {
  return {{std::string(AttentionFp8Args::kernel_name),
           AttentionFp8{head_dim, VLayout::permuted, tuning}.parameters()},
          {std::string(QuantizeQkvArgs::kernel_name), QuantizeQkv{head_dim}.parameters()}};
}

std::size_t Attention::workspace_bytes(const AttentionSizes& sizes) const {
  return workspace_bytes_of(attention_extent(operation, head_dim, sizes));
}

}  // namespace warpkiln
