#pragma once

#include "device/gemm/tile_feed.cuh"
#include "device/scale_layout.cuh"
#include "device/tma.cuh"
#include "device/warp.cuh"

// A loader is made for a tile, and is run by one warp. It fills its part of a stage for each step
// in turn. `Columns::first_column(tile, side)` says which 64 weight rows go to each side of the
// CTA.
namespace warpkiln::device {

/// The FP8 values, by TMA. A box of tokens may end in rows that are not real. Those, and whatever
/// else a strip holds, only reach sums that are never stored.
template <GemmShape Shape, typename Columns>
class ValueLoader {
 public:
  enum : u32 { arrivals = 1 };

  WARPKILN_DEVICE ValueLoader(const GemmArgs& args, const GemmTile& tile)
      : args_(args), tile_(tile) {}

  WARPKILN_DEVICE void prefetch_weights(u32 step) const {
    if (!is_elected_lane()) return;
    prefetch_box(args_.weights, {step * group_size, 0, 0, 0, first_run(0)});
    prefetch_box(args_.weights, {step * group_size, 0, 0, 0, first_run(1)});
  }

  WARPKILN_DEVICE void load(u32 step, GemmStages<Shape>& stages, u32 stage, Barrier& filled) const {
    if (!is_elected_lane()) return;
    const bool has_few_rows = tile_.rows <= GemmTiling::small_box_rows * GemmTiling::cluster_ctas;
    const u32 box_rows = has_few_rows ? GemmTiling::small_box_rows : GemmTiling::token_box_rows;
    const u32 rows = (tile_.rows + box_rows - 1) & -box_rows;
    filled.arrive_expecting((GemmTiling::cta_columns + rows) * group_size);
    // A small output then stays in L2, where its write-backs would interrupt the stream of weights.
    const bool is_streamed = tile_.rows <= 32 && !tile_.shares_weights;
    const CachePolicy policy = is_streamed ? CachePolicy::evict_first : CachePolicy::normal;
#pragma unroll
    for (u32 side = 0; side < 2; ++side) {
      start_box_load(stages.weights[stage][side], filled, args_.weights,
                     {step * group_size, 0, 0, 0, first_run(side)}, policy);
    }
#pragma unroll 1
    for (u32 row = cluster_rank() * box_rows; row < rows;
         row += GemmTiling::cluster_ctas * box_rows) {
      start_box_multicast<GemmTiling::cluster_ctas>(
          stages.tokens[stage][row], filled, has_few_rows ? args_.few_tokens : args_.tokens,
          {step * group_size, tile_.first_row + row, tile_.slab});
    }
  }

 private:
  WARPKILN_DEVICE u32 first_run(u32 side) const {
    return tile_.expert * args_.weight_runs_per_expert +
           Columns::first_column(tile_, side) / GemmTiling::weight_run_rows;
  }

  const GemmArgs& args_;
  GemmTile tile_;
};

/// The scales, a word at a time, which suits any layout and any first row. Its instructions take
/// issue slots from the consumers, so it only steps pointers.
template <GemmShape Shape, typename Columns, Identifier Layout>
class ScaleLoader {
 public:
  enum : u32 { arrivals = warp_size };

  WARPKILN_DEVICE ScaleLoader(const GemmArgs& args, const GemmTile& tile)
      : args_(args),
        rows_left_(static_cast<int>(tile.rows - lane_index())),
        token_scale_(
            scale_word<Layout>(args.token_scales, tile.slab, tile.first_row + lane_index(), 0)) {
    const BlockScales& scales = args.weight_scales;
    const u32 column = min(Columns::first_column(tile, lane_index() % 2), Shape.n - 1);
    weight_scale_ =
        scales.data + tile.expert * scales.expert_stride + column / group_size * scales.row_stride;
  }

  WARPKILN_DEVICE void load(u32 step, GemmStages<Shape>& stages, u32 stage, Barrier& filled) {
    constexpr bool is_row_major = Layout == "row_major";
    constexpr u32 word_steps = Layout == "packed" ? 4 : 1;
    const i64 stride = args_.token_scales.stride;
    asm volatile("" : "+l"(token_scale_), "+l"(weight_scale_));  // Not rebuilt from their parts.
    start_word_copy(shared_address(&stages.weight_scales[stage][lane_index() % 2]), weight_scale_,
                    lane_index() < 2);
    const u32 destination = shared_address(&stages.token_scales[stage][lane_index()]);
#pragma unroll
    for (int row = 0; row < Shape.block_rows; row += warp_size) {
      start_word_copy(destination + 4 * row, token_scale_ + row * (is_row_major ? stride : 1),
                      row < rows_left_);
    }
    filled.arrive_after_copies();
    weight_scale_ += args_.weight_scales.column_stride;
    if (step % word_steps == word_steps - 1) token_scale_ += is_row_major ? 1 : stride;
  }

 private:
  const GemmArgs& args_;
  int rows_left_;
  const u32* token_scale_;
  const float* weight_scale_;
};

template <typename Loader, GemmShape Shape>
WARPKILN_DEVICE void run_loader(const GemmArgs& args, GemmStages<Shape>& stages, TileFeed& feed) {
  RingCursor cursor(stages.ring);
  TileFeed::Reader reader(feed);
  for (GemmTile tile{}; reader.read(tile);) {
    Loader loader(args, tile);
#pragma unroll 1
    for (u32 step = 0; step < Shape.steps(); ++step, cursor.advance()) {
      cursor.wait_until_drained();
      loader.load(step, stages, cursor.stage(), cursor.filled());
    }
  }
}

}  // namespace warpkiln::device
