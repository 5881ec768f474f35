#pragma once

#include "device/attention/job.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// Numbers the jobs. A whole warp follows it.
///
/// The heads are taken one by one, so that the jobs in flight share their keys and values in L2,
/// and a head's longest jobs come first. Under a causal mask, the last few rounds of jobs, or all
/// if they are dealt, are in order of length across their heads, so that the CTAs end together.
class JobSchedule {
 public:
  WARPKILN_DEVICE explicit JobSchedule(const AttentionKernelArgs& args) : args_(args) {}

  /// The numbers must ascend.
  WARPKILN_DEVICE Job job_at(u32 number) {
    // Sequences of equal lengths count as one with more heads.
    u32 heads = args_.kv_heads * args_.sequences;
    if (args_.queries.starts != nullptr) {
      if (!find_sequence(number)) return {};
      number -= jobs_before_;
      heads = args_.kv_heads;
    }
    Job job{.queries = span_of(args_.queries, sequence_), .keys = span_of(args_.keys, sequence_)};
    const u32 head_jobs = jobs_of_head(job.queries.length);
    if (number >= heads * head_jobs) return {};

    u32 last_heads = args_.is_causal ? heads : 1;
    if (args_.tickets != nullptr)
      last_heads = min(last_heads, ceil_div(sorted_rounds * gridDim.x, head_jobs));
    const u32 first_head = min(number / head_jobs, heads - last_heads);
    const u32 section = first_head == heads - last_heads ? last_heads : 1;
    number -= first_head * head_jobs;
    const u32 head = first_head + number % section;
    job.sequence = sequence_ + head / args_.kv_heads;
    job.kv_head = head % args_.kv_heads;
    job.first_strip = (head_jobs - 1 - number / section) * args_.job_strips;
    job.tiles = max(job.tiles_up_to(args_, job.first_strip + args_.job_strips - 1), 1U);
    return job;
  }

  /// A CTA's first job has its own number. Every other round is dealt backwards, which pairs long
  /// jobs with short ones.
  WARPKILN_DEVICE u32 number_after(u32 number) const {
    if (args_.tickets == nullptr) return number + 2 * (gridDim.x - number % gridDim.x) - 1;
    return gridDim.x + from_first_lane(lane_index() == 0 ? draw_ticket(args_.tickets) : 0);
  }

 private:
  enum : u32 { sorted_rounds = 3 };

  WARPKILN_DEVICE u32 jobs_of_head(u32 queries) const {
    return ceil_div(ceil_div(queries, strip_rows) * args_.group_heads, args_.job_strips);
  }

  /// Moves on to the packed sequence that has that job, 32 sequences at a time.
  WARPKILN_DEVICE bool find_sequence(u32 number) {
    while (sequence_ < args_.sequences) {
      const u32 index = sequence_ + lane_index();
      const u32 queries = index < args_.sequences ? span_of(args_.queries, index).length : 0;
      const u32 jobs = jobs_of_head(queries) * args_.kv_heads;
      const bool is_before = jobs_before_ + inclusive_sum(jobs) <= number;
      const u32 passed = count_lanes(is_before);
      jobs_before_ += __reduce_add_sync(all_lanes, is_before ? jobs : 0);
      sequence_ += passed;
      if (passed < warp_size) return true;
    }
    return false;
  }

  const AttentionKernelArgs& args_;
  u32 sequence_ = 0;
  u32 jobs_before_ = 0;
};

}  // namespace warpkiln::device
