#include "runtime/operators/attention_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpkiln {
namespace {

/// That of an axis of one element means nothing.
std::int64_t stride_of(const Tensor& tensor, std::size_t axis) {
  return tensor.shape[axis] > 1 ? tensor.strides[axis] : 0;
}

bool is_product_within(std::int64_t first, std::int64_t second, std::int64_t most) {
  return first <= most / std::max<std::int64_t>(second, 1) && second <= most;
}

void require_within_limits(std::string_view operation, const AttentionExtent& extent) {
  if (!is_product_within(extent.sequences, extent.heads, max_attention_heads))
    refuse(operation, "q", "has too many sequences or heads: their product may be at most 2^24");
  const auto require_tokens = [&](std::string_view name, std::int64_t tokens, std::int64_t heads) {
    if (!is_product_within(tokens, extent.in_all(1), max_attention_tokens) ||
        !is_product_within(extent.in_all(tokens), heads, max_attention_rows)) {
      refuse(operation, name, "has too many tokens: at most 2^30, and 2^34 times its heads");
    }
  };
  require_tokens("q", extent.queries, extent.heads);
  require_tokens("k", extent.keys, extent.kv_heads);
}

}  // namespace

std::int64_t v_columns(std::int64_t keys, std::optional<std::int64_t> packed_sequences) {
  return AttentionExtent{packed_sequences.value_or(1), 0, keys, 1, 1, 0,
                         packed_sequences.has_value()}
      .key_columns(VLayout::permuted);
}

AttentionExtent attention_extent(std::string_view operation, int head_dim, const Tensor& q,
                                 const Tensor& k, const std::optional<PackedSequences>& packed) {
  const std::size_t rank = packed ? 3 : 4;
  const std::string_view rule =
      packed ? "packed sequences must be [tokens, heads, d]" : "must be [batch, tokens, heads, d]";
  const ShapeCheck queries(operation, "q", q, rank, rule);
  const ShapeCheck keys(operation, "k", k, rank, rule);
  const std::int64_t heads = queries[rank - 2];
  const std::int64_t kv_heads = keys[rank - 2];
  queries.require(heads > 0, "needs at least one head");
  if (kv_heads == 0 || heads % kv_heads != 0)
    keys.refuse_shape(fmt::format("its heads must divide the {} of q", heads));
  std::int64_t sequences = queries[0];
  if (packed) {
    const ShapeCheck starts(operation, "cu_seqlens_q", packed->cu_seqlens_q, 1);
    starts.require(starts[0] > 0, "needs one element more than there are sequences");
    sequences = starts[0] - 1;
  }
  const AttentionExtent extent{sequences, queries[rank - 3], keys[rank - 3],    heads,
                               kv_heads,  head_dim,          packed.has_value()};
  require_within_limits(operation, extent);
  return extent;
}

AttentionExtent attention_extent(std::string_view operation, int head_dim,
                                 const AttentionSizes& sizes) {
  require_value(head_dim_parameter().domain.contains(head_dim), operation, "head_dim",
                std::int64_t{head_dim}, "64, 128 or 256");
  const auto [sequences, queries, keys, heads, kv_heads] = sizes;
  const std::int64_t least = std::min({sequences, queries, keys, heads, kv_heads});
  require_value(least >= 0, operation, "a size", least, "0 or more");
  require_value(kv_heads <= heads, operation, "kv_heads", kv_heads, "at most heads");
  const AttentionExtent extent{sequences, queries, keys, heads, kv_heads, head_dim, true};
  require_within_limits(operation, extent);
  return extent;
}

Dims AttentionTensors::shape(const Dims& of_equal_lengths) const {
  return Dims(
      std::span(of_equal_lengths.begin() + (extent_.is_packed ? 1 : 0), of_equal_lengths.end()));
}

HeadTensor AttentionTensors::check(std::string_view name, const Tensor& tensor, DType dtype,
                                   const Dims& full_shape,
                                   std::array<std::string_view, 2> shape_names,
                                   std::array<std::size_t, 2> axes, Access access) const {
  const std::size_t dropped = extent_.is_packed ? 1 : 0;
  const std::size_t last = full_shape.size() - 1;
  const CheckedTensor checked(
      tensor, {operation_, name, dtype, std::span(full_shape.begin() + dropped, last - dropped),
               full_shape[last], shape_names[dropped], false, dtype == DType::fp32 ? 4 : 16,
               access == Access::written});
  return {checked,
          {checked.rows().data, extent_.is_packed ? 0 : stride_of(tensor, 0),
           stride_of(tensor, axes[0] - dropped), stride_of(tensor, axes[1] - dropped)}};
}

HeadTensor AttentionTensors::queries(std::string_view name, const Tensor& tensor, DType dtype,
                                     Access access) const {
  return check(name, tensor, dtype,
               {extent_.sequences, extent_.queries, extent_.heads, extent_.head_dim},
               {"[B, T, H, d]", "[T, H, d]"}, {1, 2}, access);
}

HeadTensor AttentionTensors::keys(std::string_view name, const Tensor& tensor, DType dtype,
                                  Access access) const {
  return check(name, tensor, dtype,
               {extent_.sequences, extent_.keys, extent_.kv_heads, extent_.head_dim},
               {"[B, S, G, d]", "[S, G, d]"}, {1, 2}, access);
}

HeadTensor AttentionTensors::transposed(std::string_view name, const Tensor& tensor, VLayout layout,
                                        Access access) const {
  const std::size_t rank = extent_.is_packed ? 3 : 4;
  const ShapeCheck shape(operation_, name, tensor, rank);
  // The quantiser pads each sequence with zeros.
  const std::int64_t needed =
      extent_.key_columns(access == Access::written ? VLayout::permuted : layout);
  if (shape[rank - 1] < needed)
    shape.refuse_shape(fmt::format("V^T needs at least {} columns", needed));
  return check(name, tensor, DType::fp8,
               {extent_.sequences, extent_.kv_heads, extent_.head_dim, shape[rank - 1]},
               {"[B, G, d, columns]", "[G, d, columns]"}, {2, 1}, access);
}

HeadTensor AttentionTensors::per_row(std::string_view name, const std::optional<Tensor>& tensor,
                                     Access access) const {
  if (!tensor) return {};
  return check(name, *tensor, DType::fp32, {extent_.sequences, extent_.heads, extent_.queries},
               {"[B, H, T]", "[H, T]"}, {2, 1}, access);
}

bool AttentionTensors::is_single(const Tensor& scales) {
  return std::ranges::all_of(scales.shape, [](std::int64_t extent) { return extent == 1; });
}

/// Either stride may be anything, as in one value expanded to [B, G].
HeadTensor AttentionTensors::scales(std::string_view name, const Tensor& tensor,
                                    Access access) const {
  Tensor column{tensor.data, tensor.dtype, {1, 1, 1}, {0, 0, 1}, tensor.memory};
  if (!is_single(tensor)) {
    if (tensor.shape != Dims{extent_.sequences, extent_.kv_heads} || tensor.strides.size() != 2) {
      ShapeCheck(operation_, name, tensor, tensor.shape.size())
          .refuse_shape(fmt::format("must be a single value or [B, G] = [{}, {}]",
                                    extent_.sequences, extent_.kv_heads));
    }
    column.shape = {tensor.shape[0], tensor.shape[1], 1};
    column.strides = {tensor.strides[0], tensor.strides[1], 1};
  }
  const CheckedTensor checked(
      column, {operation_, name, DType::fp32, std::span(column.shape.begin(), 2), 1, "", false, 4,
               access == Access::written});
  return {checked, {checked.rows().data, stride_of(column, 0), 0, stride_of(column, 1)}};
}

CheckedSinks AttentionTensors::sinks(const std::optional<Sinks>& sinks, Access access) const {
  if (!sinks) return {};
  const std::array heads{extent_.sequences, extent_.kv_heads};
  const auto by_head = [&](const Tensor& tensor, TensorRule rule) -> HeadTensor {
    const CheckedTensor checked(tensor, access == Access::written ? rule.written() : rule);
    return {checked, {checked.rows().data, stride_of(tensor, 0), 0, stride_of(tensor, 1)}};
  };
  return {by_head(sinks->keys, {operation_, "sinks.keys", DType::int32, std::span(heads).first(1),
                                extent_.kv_heads, "[B, G]"}),
          per_row("sinks.scores", sinks->scores, access),
          by_head(sinks->values, rows_rule(operation_, "sinks.values", DType::bf16, heads,
                                           extent_.head_dim, "[B, G, d]"))};
}

CheckedSequences AttentionTensors::sequences(const std::optional<PackedSequences>& packed) const {
  const auto starts = [&](std::string_view name, const Tensor& tensor) {
    return CheckedTensor(tensor,
                         {operation_, name, DType::int32, {}, extent_.sequences + 1, "[B + 1]"});
  };
  const CheckedTensor queries =
      packed ? starts("cu_seqlens_q", packed->cu_seqlens_q) : CheckedTensor();
  const CheckedTensor keys =
      packed ? starts("cu_seqlens_k", packed->cu_seqlens_k) : CheckedTensor();
  return {queries,
          keys,
          {static_cast<const int*>(queries.rows().data), static_cast<unsigned>(extent_.queries)},
          {static_cast<const int*>(keys.rows().data), static_cast<unsigned>(extent_.keys)}};
}

}  // namespace warpkiln
