#pragma once

#include "args/quant_args.hpp"
#include "args/quant_tiling.hpp"
#include "device/fp8.cuh"
#include "device/pdl.cuh"
#include "device/row_schedule.cuh"
#include "device/scale_layout.cuh"
#include "device/tile_queue.cuh"

namespace warpkiln::device {

/// Quantises the real rows to FP8, with one scale a group.
///
/// A `Source` makes a piece of 8 consecutive values: load(address) fetches it and evaluate(args,
/// values) computes it. Its `often_ties` says whether quotients often lie exactly between two
/// codes, where a bare reciprocal would round the wrong way.
template <typename Source, QuantTiling Tiling, Identifier ScaleFormat, Identifier ScaleLayout>
class RowQuantizer {
 public:
  WARPKILN_DEVICE RowQuantizer(const QuantArgs& args, ExpertWindow* windows)
      : args_(args), schedule_(args.rows, windows) {}

  WARPKILN_DEVICE void run() {
    for (Place place = start_first_tile(); !place.is_past_end;) {
      const Place next_place = locate(queue_.next());
      float values[pieces][piece_size];
      const float scale = evaluate(values);
      start_loads(next_place);
      if (place.is_real) store(place, values, scale);
      place = next_place;
    }
  }

 private:
  static constexpr u32 piece_size = 8;
  static constexpr u32 lanes_per_group = warp_size / QuantTiling::groups_per_tile;
  static constexpr u32 piece_stride = lanes_per_group * piece_size;
  static constexpr u32 pieces = group_size / piece_stride;
  static constexpr u32 tile_groups = Tiling.tile_groups();
  static constexpr u32 tiles_per_block = Tiling.tiles_per_block();

  /// The group that a lane works on.
  struct Place {
    u32 expert;
    u32 row;
    u32 group;
    bool is_real;  ///< False in the overhang of a tile.
    bool is_past_end;
    const u16* input;
  };

  template <typename Element>
  static WARPKILN_DEVICE Element* first_piece(const StridedRows& rows, const Place& place) {
    const u32 column = place.group * group_size + lane_index() % lanes_per_group * piece_size;
    return static_cast<Element*>(rows.data) + place.expert * rows.expert_stride +
           place.row * rows.stride + column;
  }

  WARPKILN_DEVICE Place locate(u32 tile) {
    const RowBlock block = schedule_.find(tile / tiles_per_block);
    const u32 slot = lane_index() / lanes_per_group;
    const u32 row_in_block = slot / tile_groups;
    const u32 group = tile % tiles_per_block * tile_groups + slot % tile_groups;
    const bool is_real = row_in_block < block.rows_left && group < Tiling.groups;
    Place place{block.expert, block.first_row + row_in_block, group, is_real, block.rows_left == 0};
    place.input = first_piece<const u16>(args_.input, place);
    asm volatile("" : "+l"(place.input));  // Computed here, off the path to the loads.
    return place;
  }

  WARPKILN_DEVICE void start_loads(const Place& place) {
    if (!place.is_real) return;
#pragma unroll
    for (u32 i = 0; i < pieces; ++i) sources_[i].load(place.input + i * piece_stride);
  }

  WARPKILN_DEVICE Place start_first_tile() {
    const u32 tile = queue_.first();
    if constexpr (Tiling.padded) {
      // Most padded CTAs start long after the kernel before has ended: a guess gains nothing.
      wait_for_earlier_kernels();
      let_next_kernel_start();
    } else {
      // The counts are usually final long before the input is. So find the tile while the kernel
      // before is still running, and check the counts again while its loads are in flight.
      schedule_.guess();
      const Place guessed = locate(tile);
      wait_for_earlier_kernels();
      const bool confirmed = schedule_.confirms_guess();
      start_loads(guessed);
      let_next_kernel_start();
      if (all_threads(confirmed)) return guessed;
    }
    schedule_.scan();
    const Place place = locate(tile);
    start_loads(place);
    return place;
  }

  /// Computes this lane's values and returns their group's scale.
  WARPKILN_DEVICE float evaluate(float (&values)[pieces][piece_size]) const {
    float absmax = smallest_absmax;
#pragma unroll
    for (u32 i = 0; i < pieces; ++i) {
      sources_[i].evaluate(args_, values[i]);
#pragma unroll
      for (const float value : values[i]) absmax = fmaxf(absmax, fabsf(value));
    }
    return group_scale<ScaleFormat>(max_over_lanes<lanes_per_group>(absmax));
  }

  WARPKILN_DEVICE void store(const Place& place, float (&values)[pieces][piece_size],
                             float scale) const {
    constexpr bool refine = Source::often_ties && ScaleFormat == "fp32";
    const float reciprocal = fast_reciprocal(scale);
    u8* q = first_piece<u8>(args_.q, place);
#pragma unroll
    for (float(&piece)[piece_size] : values) {
#pragma unroll
      for (float& value : piece) {
        value = refine ? refined_quotient(value, scale, reciprocal) : value * reciprocal;
      }
      store_global_8_bytes(q, to_fp8x4(piece[0], piece[1], piece[2], piece[3]),
                           to_fp8x4(piece[4], piece[5], piece[6], piece[7]));
      q += piece_stride;
    }
    if (lane_index() % lanes_per_group == 0) {
      store_scale<ScaleLayout, Tiling.groups>(args_.scales, place.expert, place.row, place.group,
                                              scale);
    }
  }

  const QuantArgs& args_;
  RowSchedule<Tiling.block_rows, Tiling.warps> schedule_;
  TileQueue<Tiling.warps, Tiling.tiles_per_run()> queue_;
  Source sources_[pieces]{};
};

}  // namespace warpkiln::device
