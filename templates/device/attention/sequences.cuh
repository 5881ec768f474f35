#pragma once

#include "args/attention_args.hpp"
#include "device/memory.cuh"

namespace warpkiln::device {

/// One sequence's tokens. Packed sequences all lie in batch entry 0.
struct Span {
  u32 first;
  u32 length;
};

/// Whatever the starts hold, the span lies inside the tensor.
WARPKILN_DEVICE Span span_of(const Sequences& sequences, u32 index) {
  if (sequences.starts == nullptr) return {0, sequences.tokens};
  const auto start = [&](u32 at) {
    return min(u32(max(load_global<Coherence::settled>(sequences.starts + at), 0)),
               sequences.tokens);
  };
  const u32 first = start(index);
  return {first, max(start(index + 1), first) - first};
}

/// Of the sequence's first key in V^T.
WARPKILN_DEVICE u32 first_column_of(const Sequences& keys, const Span& span, u32 index) {
  return keys.starts == nullptr ? 0 : u32(first_key_column(span.first, index));
}

template <typename Element>
WARPKILN_DEVICE Element* row_at(const HeadRows& rows, u32 sequence, u32 token, u32 head) {
  return static_cast<Element*>(rows.data) + sequence * rows.sequence_stride +
         token * rows.token_stride + head * rows.head_stride;
}

/// The key, within its run of 16, that permuted V^T holds in `column`: 0, 1, 8, 9, 2, 3, 10, 11...
__host__ __device__ constexpr u32 permuted_key(u32 column) {
  return column / 4 * 2 + column % 2 + column / 2 % 2 * 8;
}

}  // namespace warpkiln::device
