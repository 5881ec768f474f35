#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "generator/schema.hpp"
#include "runtime/tuning/timer.hpp"
#include "tools/axes.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

struct Verdict {
  bool passed;
  std::string detail;

  /// Fails if bytes were written outside the real rows.
  Verdict without_stray(std::int64_t stray_bytes) const;
};

/// Data for timing. Gives the calls of the kernel that a case's parameters name.
using TimingData = std::function<IndexedLaunch(const Parameters&)>;

/// Inputs, a reference and a byte count for one operator. It serves check, bench, tune and the
/// tests.
struct Workload {
  /// What the operator is compiled for, then the inputs. The functions take them resolved.
  Schema schema;
  std::string kernel;  ///< The one that is tuned.
  /// Swept unless the command line names them.
  Axes check_axes;
  Axes bench_axes;
  Axes tune_axes;
  /// Small inputs, on which every tuning candidate is checked.
  Parameters quick_inputs;

  /// Each that a call may launch.
  std::function<std::vector<BuiltinKernel>(const Parameters&)> kernels;
  /// Whether a call with these inputs launches that one of the tuned kernels. Empty if it always
  /// does.
  std::function<bool(const Parameters& inputs, const Parameters& kernel)> launches{};
  /// Runs the operator on random inputs and poisoned outputs, and compares with the reference.
  std::function<Verdict(const Runtime&, const Parameters&)> check;
  /// The bytes that a call must move.
  std::function<std::int64_t(const Parameters&)> bytes;
  /// Those on the tensor cores.
  std::function<std::int64_t(const Parameters&)> flops = [](const Parameters&) { return 0; };
  /// Makes that many separate sets of data, for calls to cycle through.
  std::function<TimingData(const Runtime&, const Parameters&, int rotations)> prepare_timing;
  /// The bucket in which the operator would look for a tuning record.
  std::function<Parameters(const Parameters&)> bucket;
  /// The extremes of that bucket, on which a tuned kernel must not be slower than the default.
  std::function<std::vector<Parameters>(const Parameters&)> lookalikes;
  std::size_t input_count = 0;

  const std::string& name() const { return schema.owner; }
  std::span<const ParameterSpec> inputs() const {
    return std::span(schema.parameters).last(input_count);
  }

  /// The same, with these at the end of its schema.
  Workload with_inputs(const std::vector<ParameterSpec>& specs) &&;
};

const std::vector<Workload>& workloads();

const Workload& find_workload(std::string_view name);

/// Those that tune it, else one that runs it.
std::vector<const Workload*> workloads_of_kernel(std::string_view name);

/// The operator of that name, else those of the kernel of that name.
std::vector<const Workload*> find_workloads(std::string_view name);

/// Null unless the name is that of an operator, such as masked_moe, whose kernel has another.
const Workload* find_operator_of_other_kernel(std::string_view name);

Workload attention_fp8_workload();
Workload attention_workload();
Workload combine_workload();
Workload contiguous_gemm_workload();
Workload dispatch_workload();
Workload fused_moe_workload();
Workload masked_gemm_workload();
Workload masked_moe_workload();
Workload moe_align_workload();
Workload quantize_qkv_workload();
Workload quantize_workload();
Workload silu_mul_quant_workload();
Workload sorted_gemm_workload();

}  // namespace warpkiln::tools
