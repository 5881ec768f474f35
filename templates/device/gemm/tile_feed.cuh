#pragma once

#include "device/gemm/stages.cuh"
#include "device/memory.cuh"
#include "device/tma.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// Passes the tiles from the warp that follows the schedule to the CTA's other warps, which so
/// spend neither registers nor time on it. It lives in shared memory.
template <GemmShape Shape>
class TileFeed {
 public:
  /// Long tiles are drawn late: see TileSchedule.
  enum : u32 { depth = Shape.draws && !Shape.has_short_tiles() ? 2 : 4 };

  WARPKILN_DEVICE void init(u32 reading_warps) { ring_.init(warp_size, reading_warps * warp_size); }

  class Writer {
   public:
    WARPKILN_DEVICE Writer(TileFeed& feed, const PairRows& list)
        : feed_(feed), list_(list), cursor_(feed.ring_) {}

    WARPKILN_DEVICE void wait_for_room() const { cursor_.wait_until_drained(); }

    /// A tile without rows ends the feed.
    WARPKILN_DEVICE void write(const GemmTile& tile) {
      wait_for_room();
      if (is_elected_lane()) feed_.tiles_[cursor_.stage()] = tile;
      if (Shape.gathers && tile.rows > 0) look_up(tile, feed_.pairs_[cursor_.stage()]);
      cursor_.filled().arrive();
      cursor_.advance();
    }

   private:
    WARPKILN_DEVICE void look_up(const GemmTile& tile, TilePairs<Shape>& found) const {
      constexpr u32 lane_rows = Shape.cta_rows() / warp_size;
      u32 pairs[lane_rows];
#pragma unroll
      for (u32 i = 0; i < lane_rows; ++i) {
        const u32 row = tile_row<Shape>(i * warp_size + lane_index());
        pairs[i] = row < tile.rows ? list_.pairs[tile.first_row + row] : no_row;
      }
#pragma unroll
      for (u32 i = 0; i < lane_rows; ++i) {
        const u32 row = i * warp_size + lane_index();
        const bool is_real = pairs[i] < list_.count;
        found.tokens[row] = is_real ? pairs[i] / list_.top_k : no_row;
        if constexpr (Shape.scatters) {
          found.pairs[row] = is_real ? pairs[i] : no_row;
          const bool is_weighted =
              is_real && list_.weights.data != nullptr && tile.expert != no_expert;
          found.weights[row] = is_weighted ? weight_of(pairs[i]) : 1;
        }
      }
    }

    WARPKILN_DEVICE float weight_of(u32 pair) const {
      return *element_at<const float>(list_.weights, 0, pair / list_.weight_columns,
                                      pair % list_.weight_columns);
    }

    TileFeed& feed_;
    const PairRows& list_;
    RingCursor<depth> cursor_;
  };

  /// Calls work(tile, pairs) for each tile in turn.
  template <typename Work>
  WARPKILN_DEVICE void for_each(Work work) {
    for (RingCursor cursor(ring_);; cursor.advance()) {
      cursor.wait_until_filled();
      GemmTile tile = tiles_[cursor.stage()];
      // The shuffle tells the compiler that the loops over a tile are the same in every lane.
      tile.rows = from_first_lane(tile.rows);
      if (tile.rows == 0) return;
      if (Shape.scatters) tile.expert = from_first_lane(tile.expert);
      work(tile, pairs_[cursor.stage()]);
      cursor.drained().arrive();
    }
  }

 private:
  Ring<depth> ring_;
  GemmTile tiles_[depth];
  TilePairs<Shape> pairs_[depth];
};

}  // namespace warpkiln::device
