#pragma once

#include "args/gemm_args.hpp"
#include "device/row_schedule.cuh"

namespace warpkiln::device {

/// As RowSchedule, for the tables of the sorted layout. Neighbouring blocks of one expert make a
/// run, which is cut into blocks of `BlockRows`. A warp walks the table, so any order will do.
template <u32 BlockRows>
class TableSchedule {
 public:
  WARPKILN_DEVICE TableSchedule(const BlockTable& table, ExpertWindow* /*windows*/)
      : table_(table) {}

  WARPKILN_DEVICE void scan() {
    rows_ = min(max(load_global<Coherence::settled>(table_.num_padded), 0), table_.capacity);
    load_labels();
  }

  /// An upper bound of the blocks, and a guess at the rows. Both are right if no run has two
  /// entries.
  WARPKILN_DEVICE RowTotals totals() const {
    const u32 entries = ceil_div(rows_, table_.block_rows);
    return {entries * ceil_div(table_.block_rows, BlockRows),
            entries > table_.experts ? rows_ : table_.block_rows};
  }

  WARPKILN_DEVICE RowBlock find(u32 block) {
    while (block >= end_block_) {
      if (end_entry_ * table_.block_rows >= rows_) return {0, 0, 0};
      start_next_run();
    }
    const u32 first_row = (block - first_block_) * BlockRows;
    return {expert_, first_row, run_rows_ - first_row};
  }

  /// Of the block that was found last.
  WARPKILN_DEVICE RowOrigin origin(u32 /*expert*/) const { return {0, run_start_}; }

 private:
  enum : u32 { past_end = no_expert - 1 };

  /// Of the 32 entries from end_entry_ on. The load does not wait for num_padded.
  WARPKILN_DEVICE void load_labels() {
    const u32 entry = end_entry_ + lane_index();
    const u32 row = entry * table_.block_rows;
    const u32 id = row < table_.capacity ? load_global<Coherence::settled>(table_.ids + entry) : 0;
    label_ = id < table_.experts ? id : no_expert;
    if (row >= rows_) label_ = past_end;
  }

  WARPKILN_DEVICE void start_next_run() {
    run_start_ = end_entry_ * table_.block_rows;
    expert_ = __shfl_sync(all_lanes, label_, static_cast<int>(end_entry_ % warp_size));
    u32 others = 0;
    while ((others = __ballot_sync(all_lanes, label_ != expert_) >> end_entry_ % warp_size) == 0) {
      end_entry_ = round_up(end_entry_ + 1, warp_size);
      load_labels();
    }
    end_entry_ += __ffs(static_cast<int>(others)) - 1;
    run_rows_ = min(end_entry_ * table_.block_rows, rows_) - run_start_;
    first_block_ = end_block_;
    end_block_ += ceil_div(run_rows_, BlockRows);
  }

  const BlockTable& table_;
  u32 rows_ = 0;
  u32 label_ = past_end;
  u32 end_entry_ = 0;
  u32 expert_ = 0;
  u32 run_start_ = 0;
  u32 run_rows_ = 0;
  u32 first_block_ = 0;
  u32 end_block_ = 0;
};

}  // namespace warpkiln::device
