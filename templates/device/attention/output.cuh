#pragma once

#include "device/attention/sequences.cuh"
#include "device/attention/softmax.cuh"
#include "device/bf16.cuh"
#include "device/mma.cuh"

namespace warpkiln::device {

/// A thread's share of P V over the tiles so far, and the sums of P for its two rows.
template <u32 HeadDim>
struct WeightedSums : FragmentOf<HeadDim> {
  float weights[2];

  /// wgmma keeps too few bits for a long sum, so each tile's product starts from 0 and is added
  /// here. Eight columns past the head's are from the rows of ones.
  template <u32 First, u32 Columns>
  WARPKILN_DEVICE void add(const FragmentOf<Columns>& product, const float (&rescale)[2]) {
#pragma unroll
    for (u32 i = 0; i < product.size; ++i) {
      const u32 h = i / 2 % 2;
      const u32 at = First / 2 + i;
      if (at < this->size) {
        this->values[at] = fmaf(this->values[at], rescale[h], product.values[i]);
      } else if (i % 2 == 0) {
        weights[h] = fmaf(weights[h], rescale[h], product.values[i]);
      }
    }
  }
};

/// Stores one warp's 16 rows of a strip.
template <AttentionShape Shape>
class OutputWriter {
 public:
  using Staged = u8[warp_rows][staged_columns * 2];

  WARPKILN_DEVICE OutputWriter(const AttentionKernelArgs& args, const Strip& strip, Staged& staged,
                               u32 first_row)
      : args_(args), strip_(strip), rows_(strip.rows), staged_(staged), first_row_(first_row) {}

  WARPKILN_DEVICE void store(const WeightedSums<Shape.head_dim>& sums, const Units& units) const {
    float factors[2];
#pragma unroll
    for (u32 h = 0; h < 2; ++h) {
      const float weight = sums.weights[h];
      factors[h] = units.highest[h] == Units::none && weight == 0
                       ? 0
                       : strip_.value_scale * fast_reciprocal(weight);
      if (args_.lse.data != nullptr) store_lse(h, units.latest[h] + __log2f(weight));
    }
    const u32 row = lane_ / row_pieces;
    u16* out =
        row_at<u16>(args_.out, strip_.sequence, strip_.first_token + first_row_ + row, strip_.head);
#pragma unroll
    for (u32 column = 0; column < Shape.head_dim; column += staged_columns) {
      stage(&sums.values[column / 2], factors);
      __syncwarp();
      copy_out(out + column, row);
      __syncwarp();
    }
  }

 private:
  enum : u32 { piece_columns = 8, row_pieces = staged_columns / piece_columns };

  /// Swizzled, so that neither rows nor columns share banks.
  WARPKILN_DEVICE void* piece_at(u32 row, u32 piece) const {
    return &staged_[row][(piece ^ row % row_pieces) * piece_columns * 2];
  }

  WARPKILN_DEVICE void stage(const float* values, const float (&factors)[2]) const {
#pragma unroll
    for (u32 piece = 0; piece < row_pieces; piece += 2) {
      const auto pair = [&](u32 i) {
        const float* two = &values[4 * piece + 2 * i];
        return to_bf16_pair(two[0] * factors[i % 2], two[1] * factors[i % 2]);
      };
      store_matrices(piece_at(lane_ % warp_rows, piece + lane_ / warp_rows),
                     {pair(0), pair(1), pair(2), pair(3)});
    }
  }

  WARPKILN_DEVICE void copy_out(u16* out, u32 lane_row) const {
    const u32 piece = lane_ % row_pieces;
#pragma unroll
    for (u32 row = 0; row < warp_rows; row += u32{warp_size} / row_pieces) {
      const uint4 words = *static_cast<const uint4*>(piece_at(row + lane_row, piece));
      if (first_row_ + row + lane_row < rows_)
        *reinterpret_cast<uint4*>(out + row * args_.out.token_stride + piece * piece_columns) =
            words;
    }
  }

  WARPKILN_DEVICE void store_lse(u32 h, float log2_sum) const {
    const u32 row = first_row_ + 8 * h + lane_ / 4;
    if (lane_ % 4 != 0 || row >= rows_) return;
    const auto at = [&](const HeadRows& rows) {
      return row_at<float>(rows, strip_.sequence, strip_.first_token + row, strip_.head);
    };
    const float offset = args_.score_offsets.data == nullptr ? 0 : *at(args_.score_offsets);
    *at(args_.lse) = fmaf(log2_sum, 1 / log2_e, offset * args_.softmax_scale);
  }

  const AttentionKernelArgs& args_;
  const Strip& strip_;
  u32 rows_;
  Staged& staged_;
  u32 first_row_;
  u32 lane_ = fresh_lane_index();
};

}  // namespace warpkiln::device
