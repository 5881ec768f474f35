#pragma once

#include "device/fp8.cuh"
#include "device/qkv/sinks.cuh"
#include "device/qkv/survey.cuh"

namespace warpkiln::device {

/// The first chunk that has this scale also stores it. The CTA's whole last warp must call this.
template <u32 HeadDim>
WARPKILN_DEVICE float settle_scale(const QkvArgs& args, const Chunk<HeadDim>& chunk) {
  const u32 kv_head = chunk.kv_head(args);
  const HeadBounds bounds = bounds_of(args, chunk.part, chunk.sequence, kv_head);
  const float scale =
      group_scale<"fp32">(args.rotates && chunk.part != QkvArgs::v ? bounds.rotated : bounds.plain);
  const bool is_first = args.is_per_tensor
                            ? chunk.sequence == 0 && chunk.head == 0
                            : chunk.part != QkvArgs::q || chunk.head % args.group_heads == 0;
  if (is_first && chunk.offset == 0 && threadIdx.x == qkv_threads - 1)
    *row_at<float>(args.parts[chunk.part].scales, chunk.sequence, 0, kv_head) = scale;
  return scale;
}

/// Also makes the row sqrt(d) times as long.
template <u32 HeadDim, u32 Count>
WARPKILN_DEVICE void rotate(float (&values)[Count]) {
  constexpr u32 row_lanes = HeadDim / Count;
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    if (is_negated_before_rotation(HeadDim,
                                   i / piece_values * row_lanes * piece_values + i % piece_values))
      values[i] = -values[i];
  }
#pragma unroll
  for (u32 distance = 1; distance < Count; distance *= 2) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      if (i & distance) continue;
      const float low = values[i];
      values[i] = low + values[i + distance];
      values[i + distance] = low - values[i + distance];
    }
  }
#pragma unroll
  for (int distance = 1; distance < int{row_lanes}; distance *= 2) {
    const float sign = lane_index() & distance ? -1.0F : 1.0F;
#pragma unroll
    for (u32 i = 0; i < Count; ++i)
      values[i] = fmaf(values[i], sign, __shfl_xor_sync(all_lanes, values[i], distance));
  }
}

/// Q or K. Several lanes share a row, whose pieces are dealt to them in turn.
template <u32 HeadDim>
class RowWriter {
 public:
  struct Shared {
    float2 key_centre[HeadDim / 2];
    float2 centre[HeadDim / 2];              ///< That for K, and 0 for Q.
    float2 probe[HeadDim / 2];               ///< For K the mean query, and for Q the centred sink.
    float logits[Chunk<HeadDim>::capacity];  ///< Of the keys, for the mean query.
    float scale;
  };

  WARPKILN_DEVICE RowWriter(const QkvArgs& args, const Chunk<HeadDim>& chunk)
      : args_(args), chunk_(chunk) {}

  WARPKILN_DEVICE void write(Shared& shared) const {
    u32 pairs[thread_pieces][4];
#pragma unroll
    for (u32 i = 0; i < thread_pieces; ++i)
      chunk_.load(pairs[i], args_, token_of(i / pieces), piece_of(i % pieces));
    // Each of these loads takes as long as the rows' do, so different warps wait for them.
    if (warp_index() == qkv_warps - 1) {
      const float scale = settle_scale(args_, chunk_);
      if (lane_index() == 0) shared.scale = scale;
    } else if (threadIdx.x < HeadDim / 2) {
      load_vectors(shared, threadIdx.x);
    }
    __syncthreads();
#pragma unroll 1
    for (u32 row = 0; row < rows; ++row) {
      float values[count];
      for_each_channel(shared.centre, [&](u32 i, float centre) {
        const u32 pair = pairs[i / piece_values][i / 2 % 4];
        values[i] = (i % 2 == 0 ? first_of(pair) : second_of(pair)) - centre;
      });
      write_row(values, token_of(row), shared);
      // The rows move up, as registers have no run-time index.
#pragma unroll
      for (u32 i = 4 * pieces; i < 4 * thread_pieces; ++i)
        pairs[i / 4 - pieces][i % 4] = pairs[i / 4][i % 4];
    }
    if (chunk_.part != QkvArgs::k || !args_.finds_sinks()) return;
    __syncthreads();
    if (threadIdx.x < warp_size) SinkSearch<HeadDim>(args_, chunk_).offer(shared.logits);
  }

 private:
  enum : u32 {
    row_lanes = lanes_of_row(HeadDim),
    count = HeadDim / row_lanes,
    pieces = count / piece_values,
    rows = u32{thread_pieces} / pieces
  };

  static WARPKILN_DEVICE u32 token_of(u32 row) {
    return (row * qkv_threads + threadIdx.x) / row_lanes;
  }
  static WARPKILN_DEVICE u32 piece_of(u32 own) { return own * row_lanes + threadIdx.x % row_lanes; }

  /// Calls use(i, the vector's value in the channel of the thread's value i). The loads are
  /// volatile, or the compiler would keep whole vectors in registers.
  template <typename Use>
  static WARPKILN_DEVICE void for_each_channel(const float2* vector, Use use) {
#pragma unroll
    for (u32 i = 0; i < count; i += 4) {
      float four[4];
      asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                   : "=f"(four[0]), "=f"(four[1]), "=f"(four[2]), "=f"(four[3])
                   : "r"(shared_address(
                       &vector[(piece_of(i / piece_values) * piece_values + i % piece_values) / 2]))
                   : "memory");
#pragma unroll
      for (u32 j = 0; j < 4; ++j) use(i + j, four[j]);
    }
  }

  template <typename Element>
  WARPKILN_DEVICE Element* row_in(const HeadRows& tensor, u32 token) const {
    return row_at<Element>(tensor, chunk_.sequence, chunk_.span.first + chunk_.offset + token,
                           chunk_.head);
  }

  /// Two channels of each.
  WARPKILN_DEVICE void load_vectors(Shared& shared, u32 pair) const {
    const u64 key_head = u64{chunk_.sequence} * args_.all_heads() +
                         args_.parts[QkvArgs::k].first_head + chunk_.kv_head(args_);
    const float2 centre =
        args_.centers_keys ? reinterpret_cast<const float2*>(&args_.means[key_head * HeadDim])[pair]
                           : float2{};
    const SinkSearch<HeadDim> search(args_, chunk_);
    if (args_.finds_sinks() && chunk_.part == QkvArgs::k) {
      shared.probe[pair] = search.mean_query(pair);
    } else if (args_.finds_sinks()) {
      const u32 sink = search.bf16_pair_of(QkvArgs::k, pair);
      shared.probe[pair] = {first_of(sink) - centre.x, second_of(sink) - centre.y};
    }
    shared.key_centre[pair] = centre;
    shared.centre[pair] = chunk_.part == QkvArgs::k ? centre : float2{};
  }

  WARPKILN_DEVICE void write_row(float (&values)[count], u32 token, Shared& shared) const {
    const bool is_query = chunk_.part == QkvArgs::q;
    if (args_.finds_sinks()) {
      const float score = product(values, shared.probe);
      if (is_query) store(args_.sinks.scores, token, score);
      if (threadIdx.x % row_lanes == 0) shared.logits[token] = score;
    }
    if (is_query && args_.score_offsets.data != nullptr)
      store(args_.score_offsets, token, product(values, shared.key_centre));
    u32 codes[count / 4];
    if (args_.rotates) {
      rotate<HeadDim>(values);
      to_codes<false>(values, shared.scale * sqrtf(HeadDim), codes);
    } else {
      to_codes<true>(values, shared.scale, codes);
    }
    store(codes, token);
  }

  static WARPKILN_DEVICE float product(const float (&row)[count], const float2* vector) {
    float sum = 0;
    for_each_channel(vector, [&](u32 i, float factor) { sum = fmaf(row[i], factor, sum); });
    return sum_over_lanes<row_lanes>(sum);
  }

  WARPKILN_DEVICE void store(const HeadRows& tensor, u32 token, float value) const {
    if (token < chunk_.tokens && threadIdx.x % row_lanes == 0)
      *row_in<float>(tensor, token) = value;
  }

  WARPKILN_DEVICE void store(const u32 (&codes)[count / 4], u32 token) const {
    if (token >= chunk_.tokens) return;
    u8* row = row_in<u8>(args_.parts[chunk_.part].codes, token);
#pragma unroll
    for (u32 i = 0; i < pieces; ++i)
      store_global_8_bytes(row + u64{piece_of(i)} * piece_values, codes[2 * i], codes[2 * i + 1]);
  }

  const QkvArgs& args_;
  const Chunk<HeadDim>& chunk_;
};

/// V. A thread takes 8 channels of the keys of 8 columns, and the CTA turns them around in
/// `shared`.
template <u32 HeadDim>
WARPKILN_DEVICE void write_transposed(const QkvArgs& args, const Chunk<HeadDim>& chunk,
                                      uint2* shared) {
  constexpr u32 row_pieces = HeadDim / piece_values;
  constexpr u32 row_groups = u32{Chunk<HeadDim>::capacity} / thread_pieces;
  constexpr u32 key_run = AttentionTiling::key_run;
  const auto place_of = [&](u32 channel, u32 group) -> uint2& {
    return shared[channel * row_groups + (group ^ channel / piece_values % row_groups)];
  };
  const u32 piece = threadIdx.x % row_pieces;
  const u32 own_group = threadIdx.x / row_pieces;
  u32 keys[thread_pieces];
  u32 pairs[thread_pieces][4];
#pragma unroll
  for (u32 i = 0; i < thread_pieces; ++i) {
    const u32 column = own_group * thread_pieces + i;
    keys[i] =
        args.is_v_permuted ? column / key_run * key_run + permuted_key(column % key_run) : column;
    chunk.load(pairs[i], args, keys[i], piece);
  }
  const float scale = settle_scale(args, chunk);
#pragma unroll
  for (u32 channel = 0; channel < piece_values; ++channel) {
    float values[thread_pieces];
#pragma unroll
    for (u32 i = 0; i < thread_pieces; ++i) {
      const u32 pair = keys[i] < chunk.tokens ? pairs[i][channel / 2] : 0;
      values[i] = channel % 2 == 0 ? first_of(pair) : second_of(pair);
    }
    u32 codes[2];
    to_codes<true>(values, scale, codes);
    place_of(piece * piece_values + channel, own_group) = {codes[0], codes[1]};
  }
  __syncthreads();

  const QkvPart& part = args.parts[QkvArgs::v];
  const u32 group = threadIdx.x % row_groups;
  if (group * thread_pieces >= round_up(chunk.tokens, key_run)) return;
  u8* out = row_at<u8>(part.codes, chunk.sequence, 0, chunk.head) +
            first_column_of(part.tokens, chunk.span, chunk.sequence) +
            (chunk.offset + group * thread_pieces);
#pragma unroll
  for (u32 first = 0; first < HeadDim; first += qkv_threads / row_groups) {
    const u32 channel = first + threadIdx.x / row_groups;
    const uint2 codes = place_of(channel, group);
    store_global_8_bytes(out + channel * part.codes.token_stride, codes.x, codes.y);
  }
}

/// The chunks are taken from last to first, as L2 still has those that were surveyed last.
template <u32 HeadDim>
WARPKILN_DEVICE void write_chunk(const QkvArgs& args, void* shared) {
  const Chunk<HeadDim> chunk(args, args.end_chunk - 1 - blockIdx.x);
  if (chunk.part == QkvArgs::q && args.finds_sinks()) SinkSearch<HeadDim>(args, chunk).store();
  if (chunk.tokens == 0) {
    settle_scale(args, chunk);
  } else if (chunk.part == QkvArgs::v) {
    write_transposed(args, chunk, static_cast<uint2*>(shared));
  } else {
    RowWriter<HeadDim>(args, chunk)
        .write(*static_cast<typename RowWriter<HeadDim>::Shared*>(shared));
  }
}

}  // namespace warpkiln::device
