#pragma once

#include "device/gemm/stages.cuh"
#include "device/scale_layout.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// A consumer thread's sums for one strip of a tile.
struct StripSums : Fragment {
  enum : u32 { piece_columns = 8, run_columns = GemmTiling::weight_run_rows };

  /// For column 32 run + 8 (lane % 4) + i, because the weight rows are loaded shuffled.
  WARPKILN_DEVICE float at(u32 half, u32 run, u32 i) const {
    return values[16 * run + i / 2 * 4 + 2 * half + i % 2];
  }

  /// In the tile, given the warp's first row.
  static WARPKILN_DEVICE u32 row(u32 first_row, u32 half) {
    return first_row + half * (warp_rows / 2) + lane_index() / 4;
  }
};

/// A consumer warp. The warpgroups take a tile's strips in turn, so each has at most two.
///
/// wgmma keeps too few bits for a long sum, and the scales change at each step anyway. So each
/// product starts from zero and is added in fp32, while the other warpgroup has the tensor cores.
template <GemmShape Shape, Identifier ScaleLayout>
class Multiplier {
 public:
  enum : u32 { arrivals = consumer_warps * (warp_size + 1) };

  WARPKILN_DEVICE Multiplier(GemmStages<Shape>& stages, u32 warp)
      : stages_(stages),
        cursor_(stages.ring),
        first_row_(warp * warp_rows),
        tokens_(from_first_lane(matrix_address(stages.tokens[0][strip_start()]))),
        weights_(from_first_lane(matrix_address(stages.weights))) {}

  /// Calls epilogue.store() for each strip in which this warp has real rows.
  template <typename Epilogue>
  WARPKILN_DEVICE void multiply(const GemmTile& tile, Epilogue& epilogue) {
    if (strip_start() >= tile.rows) return skip_tile();
    const bool has_second = Shape.block_rows > round_rows && strip_start() + round_rows < tile.rows;
    StripSums first{};
    StripSums second{};
#pragma unroll 1
    for (u32 step = 0; step < Shape.steps();) {
      cursor_.wait_until_filled();
      bool is_next_filled = false;
#pragma unroll 1
      do {
        Product product;
        if (has_second) {
          start(product, round_rows, step);
          finish_product(product);
          product.add_to(second);
        }
        start(product, 0, step);
        // The ring is looked after while the tensor cores are busy.
        Barrier& drained = cursor_.drained();
        cursor_.advance();
        is_next_filled = __all_sync(all_lanes, cursor_.is_filled());
        finish_product(product);
        release(drained);
        product.add_to(first);
      } while (++step < Shape.steps() && is_next_filled);
    }
#pragma unroll 1
    for (u32 row = first_row_; row < tile.rows; row += round_rows) {
      epilogue.store(tile, first, row);
      first = second;
    }
  }

 private:
  struct Product : Fragment {
    float scales[2][2];  ///< By the half of the rows, and the side of the columns.

    /// Volatile, so that it stays ahead of the next product, which needs the same registers.
    WARPKILN_DEVICE void add_to(StripSums& sums) const {
#pragma unroll
      for (u32 i = 0; i < size; ++i) {
        asm volatile("fma.rn.f32 %0, %1, %2, %0;"
                     : "+f"(sums.values[i])
                     : "f"(values[i]), "f"(scales[i / 2 % 2][i / (size / 2)]));
      }
    }
  };

  WARPKILN_DEVICE u32 strip_start() const {
    return first_row_ - first_row_ % GemmTiling::strip_rows;
  }

  WARPKILN_DEVICE void start(Product& product, u32 row_offset, u32 step) const {
    const u32 stage = cursor_.stage();
    constexpr u32 row_units = group_size / matrix_address_unit;
    start_product(product, tokens_ + (stage * Shape.block_rows + row_offset) * row_units,
                  weights_ + stage * GemmTiling::cta_columns * row_units);
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      const u32 word = stages_.token_scales[stage][StripSums::row(first_row_ + row_offset, half)];
#pragma unroll
      for (u32 side = 0; side < 2; ++side) {
        float& scale = product.scales[half][side];
        scale = scale_in_word<ScaleLayout>(word, step) * stages_.weight_scales[stage][side];
        asm volatile("" : "+f"(scale));  // Computed here, while the product is under way.
      }
    }
  }

  /// Each lane has read scales, which this CTA loads. The other CTA loads only tokens here.
  static WARPKILN_DEVICE void release(Barrier& drained) {
    drained.arrive();
    drained.arrive_in_cta(cluster_rank() ^ 1, lane_index() == 0);
  }

  WARPKILN_DEVICE void skip_tile() {
#pragma unroll 1
    for (u32 step = 0; step < Shape.steps(); ++step, cursor_.advance()) {
      cursor_.wait_until_filled();
      release(cursor_.drained());
    }
  }

  GemmStages<Shape>& stages_;
  RingCursor<Shape.stages()> cursor_;
  u32 first_row_;
  u32 tokens_;
  u32 weights_;
};

}  // namespace warpkiln::device
