#pragma once

#include <array>
#include <memory>
#include <span>

#include "warpkiln/argument.hpp"
#include "warpkiln/parameters.hpp"

// The driver's own handle types, so that this header needs no CUDA header.
struct CUstream_st;
struct CUkern_st;

namespace warpkiln {

/// A cudaStream_t or CUstream. Null is the legacy default stream.
using Stream = CUstream_st*;

struct Dim3 {
  Dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}

  unsigned x;
  unsigned y;
  unsigned z;
};

struct LaunchConfig {
  Dim3 grid{};  ///< An empty one launches nothing.
  Dim3 block{};
  unsigned shared_bytes = 0;
  Stream stream = nullptr;
  /// Programmatic dependent launch, where the GPU has it. Only for a kernel that calls
  /// wait_for_earlier_kernels() (device/pdl.cuh).
  bool pdl = false;
};

/// Where a request found its cubin.
enum class Origin { memory, disk, compiler };

struct KernelInterface;

/// A loaded kernel. Copies are cheap, any thread may launch, and it works in every context of its
/// GPU. The code stays loaded until the process ends, because a captured graph may point to it.
class Kernel {
 public:
  /// Passes a Tensor as its pointer, and anything else by its bytes. Throws InvalidArgument if they
  /// do not fit the kernel's signature. Does not allocate or synchronise.
  template <typename... Args>
  void launch(const LaunchConfig& config, const Args&... args) const {
    launch_list(config, std::array<Argument, sizeof...(Args)>{Argument(args)...});
  }

  /// For arguments that are only known at run time.
  void launch_list(const LaunchConfig& config, std::span<const Argument> arguments) const;

  /// All that it was built with, defaults and tuned values included.
  const Parameters& parameters() const;

  /// CTAs of this size that one SM holds at once.
  int ctas_per_sm(unsigned threads, unsigned shared_bytes = 0) const;

  /// Gives a thread that has no context the primary one of the kernel's GPU, as a launch does.
  void ensure_context() const;

  int sm_count() const { return sm_count_; }
  Origin origin() const { return origin_; }
  /// The CUkernel.
  CUkern_st* native_handle() const { return handle_; }
  const KernelInterface& interface() const { return *interface_; }

 private:
  friend class Runtime;
  Kernel() = default;

  std::shared_ptr<const KernelInterface> interface_;
  CUkern_st* handle_ = nullptr;
  int device_ = 0;
  int sm_count_ = 0;
  bool has_pdl_ = false;
  Origin origin_ = Origin::memory;
};

}  // namespace warpkiln
