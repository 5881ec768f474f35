#pragma once

#include <optional>
#include <string_view>

#include "args/attention_args.hpp"
#include "generator/kernels/attention.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "warpkiln/attention.hpp"

// The checks that attention and its quantiser share.
namespace warpkiln {

/// The sizes that `q`, `k` and the starts decide, within the kernels' limits.
AttentionExtent attention_extent(std::string_view operation, int head_dim, const Tensor& q,
                                 const Tensor& k, const std::optional<PackedSequences>& packed);

/// As packed sequences.
AttentionExtent attention_extent(std::string_view operation, int head_dim,
                                 const AttentionSizes& sizes);

/// One that was left out is null.
struct HeadTensor : CheckedTensor {
  device::HeadRows heads{};
};

struct CheckedSequences {
  CheckedTensor query_starts;
  CheckedTensor key_starts;
  device::Sequences queries;
  device::Sequences keys;
};

struct CheckedSinks {
  HeadTensor keys;
  HeadTensor scores;
  HeadTensor values;

  device::SinkRows rows() const { return {keys.heads, scores.heads, values.heads}; }
};

enum class Access { read, written };

class AttentionTensors {
 public:
  AttentionTensors(std::string_view operation, const AttentionExtent& extent)
      : operation_(operation), extent_(extent) {}

  HeadTensor queries(std::string_view name, const Tensor& tensor, DType dtype, Access access) const;
  HeadTensor keys(std::string_view name, const Tensor& tensor, DType dtype, Access access) const;
  /// Its token_stride is that of the channels.
  HeadTensor transposed(std::string_view name, const Tensor& tensor, VLayout layout,
                        Access access) const;
  HeadTensor scales(std::string_view name, const Tensor& tensor, Access access) const;
  /// A float for each query of each head.
  HeadTensor per_row(std::string_view name, const std::optional<Tensor>& tensor,
                     Access access) const;
  CheckedSinks sinks(const std::optional<Sinks>& sinks, Access access) const;
  CheckedSequences sequences(const std::optional<PackedSequences>& packed) const;

  /// Without the first extent, if the sequences are packed.
  Dims shape(const Dims& of_equal_lengths) const;

  static bool is_single(const Tensor& scales);

 private:
  /// `axes` are those of the tokens and the heads, counted with the sequences' as 0.
  HeadTensor check(std::string_view name, const Tensor& tensor, DType dtype, const Dims& full_shape,
                   std::array<std::string_view, 2> shape_names, std::array<std::size_t, 2> axes,
                   Access access) const;

  std::string_view operation_;
  const AttentionExtent& extent_;
};

}  // namespace warpkiln
