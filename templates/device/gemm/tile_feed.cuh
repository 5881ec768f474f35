#pragma once

#include "device/gemm/stages.cuh"
#include "device/tma.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// Passes the tiles from the warp that follows the schedule to the CTA's other warps, which so
/// spend neither registers nor time on it. It lives in shared memory.
class TileFeed {
 public:
  enum : u32 { depth = 4 };

  WARPKILN_DEVICE void init(u32 reading_warps) { ring_.init(1, reading_warps * warp_size); }

  class Writer {
   public:
    WARPKILN_DEVICE explicit Writer(TileFeed& feed) : tiles_(feed.tiles_), cursor_(feed.ring_) {}

    /// A tile without rows ends the feed.
    WARPKILN_DEVICE void write(const GemmTile& tile) {
      cursor_.wait_until_drained();
      if (is_elected_lane()) {
        tiles_[cursor_.stage()] = tile;
        cursor_.filled().arrive();
      }
      cursor_.advance();
    }

   private:
    GemmTile* tiles_;
    RingCursor<depth> cursor_;
  };

  class Reader {
   public:
    WARPKILN_DEVICE explicit Reader(TileFeed& feed) : tiles_(feed.tiles_), cursor_(feed.ring_) {}

    /// False at the end.
    WARPKILN_DEVICE bool read(GemmTile& tile) {
      cursor_.wait_until_filled();
      tile = tiles_[cursor_.stage()];
      cursor_.drained().arrive();
      cursor_.advance();
      // The shuffle tells the compiler that the loops over a tile are the same in every lane.
      tile.rows = from_first_lane(tile.rows);
      return tile.rows > 0;
    }

   private:
    const GemmTile* tiles_;
    RingCursor<depth> cursor_;
  };

 private:
  Ring<depth> ring_;
  GemmTile tiles_[depth];
};

}  // namespace warpkiln::device
