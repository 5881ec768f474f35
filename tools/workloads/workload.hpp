#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "generator/schema.hpp"
#include "tools/axes.hpp"
#include "tools/gpu/timer.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

struct Verdict {
  bool passed;
  std::string detail;
};

/// Inputs, a reference and a byte count for one operator. It serves check, bench and the tests.
struct Workload {
  /// The kernel's parameters, then those of the inputs. The functions take them resolved.
  Schema schema;
  /// Swept unless the command line names them.
  Axes check_axes;
  Axes bench_axes;

  /// Runs the operator on random inputs and poisoned outputs, and compares with the reference.
  std::function<Verdict(const Runtime&, const Parameters&)> check;
  /// The bytes that a call must move.
  std::function<std::int64_t(const Parameters&)> bytes;
  /// Makes that many separate sets of data, for calls to cycle through.
  std::function<IndexedLaunch(const Runtime&, const Parameters&, int rotations)> prepare_timing;

  const std::string& name() const { return schema.owner; }
};

const std::vector<Workload>& workloads();

const Workload& find_workload(std::string_view name);

Workload quantize_workload();
Workload silu_mul_quant_workload();

}  // namespace warpkiln::tools
