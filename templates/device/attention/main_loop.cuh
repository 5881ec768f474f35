#pragma once

#include "device/attention/output.cuh"
#include "device/tma.cuh"

namespace warpkiln::device {

/// A consumer warp, with 16 rows of its warpgroup's strip.
///
/// It waits for each product in turn, so that the scores and P V share registers. That leaves room
/// for a third warpgroup, which hides the waits better than overlapping them within two does.
template <AttentionShape Shape>
class Attender {
 public:
  WARPKILN_DEVICE Attender(const AttentionKernelArgs& args, AttentionStages<Shape>& stages,
                           u32 warp)
      : args_(args),
        stages_(*pinned_shared(&stages)),
        warp_(warp),
        base_(from_first_lane(matrix_address(&stages))) {}

  WARPKILN_DEVICE void run() {
    for (RingCursor cursor(stages_.query_ring);; cursor.advance()) {
      cursor.wait_until_filled();
      const Strip& strip = stages_.strips[cursor.stage()][warp_ / warpgroup_warps];
      const u32 job_end = tile_ + from_first_lane(strip.job_tiles);
      if (job_end == tile_) return;
      const u32 queries =
          from_first_lane(address_of(stages_.q[cursor.stage()][warp_ / warpgroup_warps]));
      Sums sums{};
      Units units;
      if (from_first_lane(strip.sink) != ~0U) start_from_sink(strip, cursor.stage(), sums, units);
      attend(strip, queries, sums, units);
      skip_to(job_end);
      OutputWriter<Shape>(args_, strip, stages_.staged_out[warp_], first_row()).store(sums, units);
      cursor.drained().arrive();
    }
  }

 private:
  using Sums = WeightedSums<Shape.head_dim>;

  enum : u32 {
    row_units = u32{box_bytes} / matrix_address_unit,
    /// The columns of P V that the registers have room for.
    part_columns = Shape.strips > 2       ? 64
                   : Shape.head_dim < 128 ? Shape.head_dim
                                          : 128,
  };

  /// The sink's weight is V's scale, which leaves its values as they are among the codes.
  WARPKILN_DEVICE void start_from_sink(const Strip& strip, u32 stage, Sums& sums,
                                       Units& units) const {
    const u32 lane = fresh_lane_index();
    const float weight = fmaxf(strip.value_scale, 1e-20F);
#pragma unroll
    for (u32 h = 0; h < 2; ++h) {
      const u32 row = first_row() + 8 * h + lane / 4;
      if (row >= strip.rows || strip.sink >= strip.first_row_keys + int(row)) continue;
      const float logit =
          stages_.sink_scores[stage][warp_ / warpgroup_warps][row] * (args_.softmax_scale * log2_e);
      units.highest[h] = fmaxf(logit - Units::log2_top_weight, Units::none);
      units.latest[h] = logit - __log2f(weight);
      sums.weights[h] = weight;
    }
    // For a row that does not see the sink, the first rescaling is by 0.
#pragma unroll
    for (u32 i = 0; i < Sums::size; ++i) {
      const u32 pair = stages_.sink_values[stage][i / 4 * 4 + lane % 4];
      sums.values[i] = i % 2 == 0 ? first_of(pair) : second_of(pair);
    }
  }

  WARPKILN_DEVICE void attend(const Strip& strip, u32 queries, Sums& sums, Units& units) {
    const u32 first = tile_;
    const u32 end = first + from_first_lane(strip.tiles);
    const u32 whole_end = first + from_first_lane(strip.whole_tiles);
    const u32 sink_tile = first + from_first_lane(u32(strip.sink) / tile_keys);
    const float scale = strip.logit_scale;
#pragma unroll 1
    for (; tile_ != end; ++tile_) {
      Fragment scores;
      stages_.key_ring.wait_until_filled(tile_);
      start_scores(scores, queries);
      stages_.value_ring.wait_until_filled(tile_);
      finish_product(scores);
      release(stages_.key_ring);
      if (int(tile_ - whole_end) >= 0 || tile_ == sink_tile)
        mask(scores, strip, int((tile_ - first) * tile_keys));
      float rescale[2];
      units.move_to_tile(scores, scale, rescale);
      add_values<0>(sums, weights_of<Shape.is_v_permuted>(scores, scale, units), rescale);
    }
  }

  WARPKILN_DEVICE void start_scores(Fragment& scores, u32 queries) const {
    const u32 keys = address_of(stages_.k) + stage_offset(sizeof stages_.k[0]);
    open_steps();
    start_step<false>(scores, queries, keys);
#pragma unroll
    for (u32 step = 1; step < Shape.head_dim / step_values; ++step) {
      const auto offset = [&](u32 rows) {
        return step / row_steps * rows * row_units + step % row_steps * step_units;
      };
      start_step<true>(scores, queries + offset(strip_rows), keys + offset(tile_keys));
    }
    close_steps();
  }

  WARPKILN_DEVICE void mask(Fragment& scores, const Strip& strip, int first_key) const {
    const u32 lane = fresh_lane_index();
    if (first_key == 0 && from_first_lane(strip.sink == 0 && strip.whole_tiles > 0)) {
      // The usual sink, for a thirtieth of the work.
      for (u32 h = 0; h < 2; ++h) {
        float& score = scores.values[place_of(h, 0)];
        score = lane % 4 == 0 ? -infinity() : score;
      }
      return;
    }
    const int seen = strip.first_row_keys + int(first_row() + lane / 4);
    const int before = first_key + int(lane % 4 * 2);
    mask_scores(scores, {min(seen, strip.keys) - before, min(seen + 8, strip.keys) - before},
                strip.sink - before);
  }

  /// The head's columns from `First` on.
  template <u32 First>
  WARPKILN_DEVICE void add_values(Sums& sums, const Weights& weights,
                                  const float (&rescale)[2]) const {
    constexpr bool is_last = First + part_columns == Shape.head_dim;
    FragmentOf<part_columns + (is_last ? ones_rows : 0)> product;
    const u32 values = address_of(stages_.v[0][First]) + stage_offset(sizeof stages_.v[0]);
    open_steps();
    start_step<false>(product, weights.steps[0], values);
#pragma unroll
    for (u32 step = 1; step < row_steps; ++step)
      start_step<true>(product, weights.steps[step], values + step * step_units);
    close_steps();
    finish_product(product);
    if (is_last) release(stages_.value_ring);
    sums.template add<First>(product, rescale);
    if constexpr (!is_last) {
      pin_registers(sums.values);
      add_values<First + part_columns>(sums, weights, rescale);
    }
  }

  /// The tiles that only the job's other strips need.
  WARPKILN_DEVICE void skip_to(u32 end) {
#pragma unroll 1
    for (; tile_ != end; ++tile_) {
      stages_.key_ring.wait_until_filled(tile_);
      release(stages_.key_ring);
      stages_.value_ring.wait_until_filled(tile_);
      release(stages_.value_ring);
    }
  }

  WARPKILN_DEVICE void release(Ring<Shape.stages()>& ring) const {
    ring.drained[tile_ % Shape.stages()].arrive_if(is_elected_lane());
  }

  WARPKILN_DEVICE u32 first_row() const { return warp_ % warpgroup_warps * warp_rows; }

  WARPKILN_DEVICE u32 address_of(const void* rows) const {
    return base_ + u32(static_cast<const u8*>(rows) - reinterpret_cast<const u8*>(&stages_)) /
                       matrix_address_unit;
  }

  WARPKILN_DEVICE u32 stage_offset(u32 stage_bytes) const {
    return tile_ % Shape.stages() * (stage_bytes / matrix_address_unit);
  }

  const AttentionKernelArgs& args_;
  AttentionStages<Shape>& stages_;
  u32 warp_;
  u32 base_;
  u32 tile_ = 0;  ///< Counted through all of the CTA's jobs.
};

}  // namespace warpkiln::device
