#pragma once

#include "device/gemm/tile_feed.cuh"

namespace warpkiln::device {

/// Tells a kernel that runs beside this one which rows have been stored. That takes a fence, which
/// a warp of its own waits for, and only when it leaves a block of columns. It lives in shared
/// memory.
template <GemmShape Shape>
class ProgressReport {
 public:
  /// By a warp.
  WARPKILN_DEVICE void init() {
    if (lane_index() < depth) stored_[lane_index()].init(u32{consumer_warps} * warp_size);
  }

  /// By each consumer, before it leaves the CTA's tile of that number.
  WARPKILN_DEVICE void note_stored(u32 number) { stored_[number % depth].arrive(); }

  WARPKILN_DEVICE void run(u32* progress, TileFeed<Shape>& feed) {
    u32 number = 0;
    u32 column_block = 0;
    u32 rows = 0;
    const auto publish = [&] {
      if (progress != nullptr && rows > 0 && lane_index() == 0)
        add_to_count(progress + column_block, rows);
      rows = 0;
    };
    feed.for_each([&](const GemmTile& tile, const TilePairs<Shape>& /*found*/) {
      if (tile.column_block != column_block) publish();
      column_block = tile.column_block;
      stored_[number % depth].wait(number / depth % 2);
      ++number;
      rows += tile.rows;
    });
    publish();
  }

 private:
  enum : u32 { depth = TileFeed<Shape>::depth };

  Barrier stored_[depth];
};

}  // namespace warpkiln::device
