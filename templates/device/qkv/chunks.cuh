#pragma once

#include "args/qkv_args.hpp"
#include "device/attention/sequences.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// A piece is the 16 bytes that a thread loads at once.
enum : u32 {
  qkv_threads = QkvTiling::threads,
  piece_values = 8,
  qkv_warps = u32{QkvTiling::threads} / warp_size,
  thread_pieces = u32{QkvTiling::chunk_values} / qkv_threads / piece_values
};

/// Some tokens of one head. Like V^T's columns, a part's chunks are numbered with room to spare, so
/// that each sequence has at least one, and its first is known without a sum.
template <u32 HeadDim>
struct Chunk {
  enum : u32 { capacity = QkvTiling::chunk_values / HeadDim };

  u32 part;
  u32 sequence;
  u32 head;
  u32 offset;  ///< Within the sequence.
  u32 tokens;
  Span span;

  static WARPKILN_DEVICE u32 first_of(const QkvPart& part, u32 sequence) {
    if (part.tokens.starts == nullptr) return sequence * part.sequence_chunks;
    return span_of(part.tokens, sequence).first / capacity + sequence;
  }

  /// A whole warp calls this.
  WARPKILN_DEVICE Chunk(const QkvArgs& args, u32 cta)
      : part(u32{cta >= args.parts[QkvArgs::k].first_cta} +
             u32{cta >= args.parts[QkvArgs::v].first_cta}) {
    const QkvPart& own = args.parts[part];
    const u32 number = (cta - own.first_cta) / own.heads;
    head = (cta - own.first_cta) % own.heads;
    sequence = own.tokens.starts == nullptr ? number / own.sequence_chunks
                                            : find_sequence(own, args.sequences, number);
    span = span_of(own.tokens, sequence);
    offset = min(number - first_of(own, sequence), span.length / capacity + 1) * capacity;
    tokens = min(max(span.length, offset) - offset, u32{capacity});
  }

  WARPKILN_DEVICE u32 kv_head(const QkvArgs& args) const {
    return part == QkvArgs::q ? head / args.group_heads : head;
  }

  /// A token past the chunk's end reads as its last, which must exist.
  WARPKILN_DEVICE void load(u32 (&pairs)[4], const QkvArgs& args, u32 token, u32 piece) const {
    const u16* first =
        row_at<const u16>(args.parts[part].input, sequence, span.first + offset, head);
    load_global_16_bytes(pairs, first +
                                    min(token, tokens - 1) * args.parts[part].input.token_stride +
                                    u64{piece} * piece_values);
  }

 private:
  /// The last whose first chunk is no later than that one.
  static WARPKILN_DEVICE u32 find_sequence(const QkvPart& part, u32 sequences, u32 number) {
    u32 found = 0;
    for (u32 range = sequences; range > 1;) {
      range = ceil_div(range, warp_size);
      const u32 probe = found + (lane_index() + 1) * range;
      found += range * count_lanes(probe < sequences && first_of(part, probe) <= number);
    }
    return found;
  }
};

}  // namespace warpkiln::device
