#pragma once

#include "device/tma.cuh"

namespace warpkiln::device {

/// Draws the numbers 0, 1, 2... from a counter in global memory, for both CTAs of a cluster. The
/// first draws them, and posts them to the second.
class TicketCounter {
 public:
  /// The CTAs share a ring of stages, so that one is never as many tiles ahead of the other.
  enum : u32 { mailboxes = warp_size };

  struct Shared {
    Barrier posted[mailboxes];
    u32 numbers[mailboxes];

    /// By a warp.
    WARPKILN_DEVICE void init() { posted[lane_index()].init(1); }
  };

  WARPKILN_DEVICE TicketCounter(u32* counter, Shared& shared)
      : counter_(counter), shared_(shared) {}

  WARPKILN_DEVICE void start_draw() {
    if (cluster_rank() == 0 && lane_index() == 0) drawn_ = draw_ticket(counter_);
  }

  WARPKILN_DEVICE u32 finish_draw() {
    Barrier& posted = shared_.posted[turn_ % mailboxes];
    u32& mailbox = shared_.numbers[turn_ % mailboxes];
    u32 number = drawn_;
    if (cluster_rank() == 0) {
      if (lane_index() == 0) send_to_cta(1, &mailbox, posted, number);
    } else {
      if (lane_index() == 0) posted.arrive_expecting(sizeof mailbox);
      posted.wait(turn_ / mailboxes % 2);
      number = mailbox;
    }
    ++turn_;
    return from_first_lane(number);
  }

 private:
  u32* counter_;
  Shared& shared_;
  u32 drawn_ = 0;
  u32 turn_ = 0;
};

}  // namespace warpkiln::device
