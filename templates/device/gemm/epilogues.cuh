#pragma once

#include "device/fp8.cuh"
#include "device/gemm/main_loop.cuh"
#include "device/memory.cuh"
#include "device/swiglu.cuh"
#include "device/tma.cuh"

// An epilogue says which weight rows make up a tile, and stores a consumer warp's sums: straight
// from registers, and only the real rows.
namespace warpkiln::device {

/// Where this lane's piece of the run at `column` goes.
template <typename Element>
WARPKILN_DEVICE Element* piece_address(const StridedRows& out, const GemmTile& tile, u32 row,
                                       u32 column) {
  return element_at<Element>(out, tile.slab, row,
                             column + lane_index() % 4 * StripSums::piece_columns);
}

template <GemmShape Shape>
class Bf16Epilogue {
 public:
  struct Shared {
    WARPKILN_DEVICE void init() {}
  };

  static WARPKILN_DEVICE u32 first_column(const GemmTile& tile, u32 column_half, u32 side) {
    return tile.column_block * GemmTiling::cluster_columns +
           column_half * GemmTiling::half_columns + side * GemmTiling::weight_box_rows;
  }

  WARPKILN_DEVICE Bf16Epilogue(const GemmArgs& args, Shared& /*shared*/, u32 warp)
      : args_(args), column_half_(column_half_of<Shape>(warp)) {}

  WARPKILN_DEVICE void store(const GemmTile& tile, const TilePairs<Shape>& found,
                             const StripSums& sums, u32 cta_row) const {
    const u32 column = first_column(tile, column_half_, 0);
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      const u32 row = StripSums::row(cta_row, half);
      if (Shape.scatters ? found.pairs[row] == no_row : row >= tile.rows) continue;
      const u32 out_row = Shape.scatters ? found.pairs[row] : tile.first_row + row;
      const float weight = Shape.scatters ? found.weights[row] : 1;
      u16* const out = piece_address<u16>(args_.out, tile, out_row, column);
#pragma unroll
      for (u32 offset = 0; offset < GemmTiling::half_columns; offset += StripSums::run_columns) {
        if (Shape.n % GemmTiling::cluster_columns != 0 && column + offset >= Shape.n) break;
        const u32 run = offset / StripSums::run_columns;
        u32 pairs[StripSums::piece_columns / 2];
#pragma unroll
        for (u32 i = 0; i < StripSums::piece_columns; i += 2) {
          pairs[i / 2] =
              to_bf16_pair(weight * sums.at(half, run, i), weight * sums.at(half, run, i + 1));
        }
        store_piece(out + offset, pairs);
      }
    }
  }

 private:
  /// Rows that are summed at once must outlast the weights in L2. The sum discards them.
  WARPKILN_DEVICE void store_piece(u16* out, const u32 (&pairs)[4]) const {
    if constexpr (Shape.reports()) {
      store_global_16_bytes(
          out, pairs, is_reporting<Shape>(args_) ? CachePolicy::evict_last : CachePolicy::normal);
    } else {
      store_global_16_bytes(out, pairs);
    }
  }

  const GemmArgs& args_;
  u32 column_half_;
};

/// silu_mul_quant of the sums, to the same bits. A tile holds one group of 128: each half has 64
/// gate columns and their up columns, and the warps of the two tell each other their largest
/// magnitudes.
template <GemmShape Shape, Identifier ScaleFormat>
class SiluMulQuantEpilogue {
 public:
  struct Mailbox {
    Barrier barrier;
    float values[warp_size];
  };

  /// The other warp can be one exchange ahead, hence two mailboxes.
  struct Shared {
    Mailbox mailboxes[consumer_warps][2];

    WARPKILN_DEVICE void init() {
      if (lane_index() < 2 * consumer_warps)
        mailboxes[lane_index() / 2][lane_index() % 2].barrier.init(1);
    }
  };

  static WARPKILN_DEVICE u32 first_column(const GemmTile& tile, u32 column_half, u32 side) {
    return side * (Shape.n / 2) + tile.column_block * group_size +
           column_half * GemmTiling::weight_box_rows;
  }

  WARPKILN_DEVICE SiluMulQuantEpilogue(const GemmArgs& args, Shared& shared, u32 warp)
      : args_(args),
        mailboxes_(shared.mailboxes[warp]),
        partners_(shared.mailboxes[Shape.divides_strips() ? warp ^ warpgroup_warps : warp]),
        column_half_(column_half_of<Shape>(warp)) {}

  WARPKILN_DEVICE void store(const GemmTile& tile, const TilePairs<Shape>& /*found*/,
                             const StripSums& sums, u32 cta_row) {
    float values[2][runs][StripSums::piece_columns];
    const float upper = max_over_lanes<4>(activate(sums, 0, values[0]));
    const float lower = max_over_lanes<4>(activate(sums, 1, values[1]));
    // Even lanes look after the scale of the upper row, and odd ones after that of the lower.
    const float absmax = lane_index() % 2 == 0 ? upper : lower;
    const float own_scale = group_scale<ScaleFormat>(fmaxf(absmax, exchange(absmax)));
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      const float scale = __shfl_sync(all_lanes, own_scale, static_cast<int>(half), 2);
      const u32 row = StripSums::row(tile_row<Shape>(cta_row), half);
      if (row >= tile.rows) continue;
      u8* const out = piece_address<u8>(args_.out, tile, tile.first_row + row,
                                        first_column(tile, column_half_, 0));
#pragma unroll
      for (u32 run = 0; run < runs; ++run) {
        u32 codes[2];
        to_codes<false>(values[half][run], scale, codes);
        store_global_8_bytes(out + i64{run} * StripSums::run_columns, codes[0], codes[1]);
      }
      if (column_half_ == 0 && lane_index() % 4 == 0) {
        store_scale<"col_major", Shape.column_blocks()>(
            args_.out_scales, tile.slab, tile.first_row + row, tile.column_block, scale);
      }
    }
  }

 private:
  enum : u32 { runs = u32{GemmTiling::weight_box_rows} / StripSums::run_columns };

  /// Returns the largest magnitude among this lane's values of one row.
  WARPKILN_DEVICE float activate(const StripSums& sums, u32 half,
                                 float (&values)[runs][StripSums::piece_columns]) const {
    const u32 limit = to_bf16_pair(args_.limit, args_.limit);
    float absmax = 0;
#pragma unroll
    for (u32 run = 0; run < runs; ++run) {
#pragma unroll
      for (u32 i = 0; i < StripSums::piece_columns; i += 2) {
        swiglu(to_bf16_pair(sums.at(half, run, i), sums.at(half, run, i + 1)),
               to_bf16_pair(sums.at(half, runs + run, i), sums.at(half, runs + run, i + 1)), limit,
               values[run][i], values[run][i + 1]);
        absmax = fmaxf(absmax, fmaxf(fabsf(values[run][i]), fabsf(values[run][i + 1])));
      }
    }
    return absmax;
  }

  /// With the same lane of the other half.
  WARPKILN_DEVICE float exchange(float value) {
    Mailbox& mailbox = mailboxes_[exchanges_ % 2];
    if (is_elected_lane()) mailbox.barrier.arrive_expecting(sizeof mailbox.values);
    Mailbox& partner = partners_[exchanges_ % 2];
    send_to_cta(cluster_rank() ^ u32{!Shape.divides_strips()}, &partner.values[lane_index()],
                partner.barrier, value);
    mailbox.barrier.wait(exchanges_++ / 2 % 2);
    return mailbox.values[lane_index()];
  }

  const GemmArgs& args_;
  Mailbox* mailboxes_;
  Mailbox* partners_;
  u32 column_half_;
  u32 exchanges_ = 0;
};

}  // namespace warpkiln::device
