#pragma once

#include <memory>

#include "warpkiln/runtime.hpp"

namespace warpkiln {

/// A loaded operator of one kernel. One handle serves any number of threads, streams and rows.
template <typename Args>
class OperatorHandle {
 public:
  OperatorHandle(const Runtime& runtime, const Parameters& parameters);

  /// Checks the tensors and launches. Does not allocate, look up or synchronise.
  void operator()(const Args& args, Stream stream = nullptr) const;

  /// The default.
  const Kernel& kernel() const;
  /// The one that a call would launch, which the tuning records may have chosen.
  const Kernel& kernel_for(const Args& args) const;

  static Template kernel_template() { return Template::builtin(Args::kernel_name); }

 private:
  std::shared_ptr<const typename Args::Variants> variants_;
};

/// A shape's fields and its `tuning` together. Throws InvalidArgument if they share a name.
Parameters with_tuning(Parameters fields, const Parameters& tuning);

}  // namespace warpkiln
