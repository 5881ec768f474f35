#include "tools/workloads/workload.hpp"

#include <fmt/format.h>

namespace warpkiln::tools {

Verdict Verdict::without_stray(std::int64_t stray_bytes) const {
  if (stray_bytes == 0) return *this;
  return {false, fmt::format("{}, {} stray bytes written", detail, stray_bytes)};
}

Workload Workload::with_inputs(const std::vector<ParameterSpec>& specs) && {
  schema.parameters.insert(schema.parameters.end(), specs.begin(), specs.end());
  input_count = specs.size();
  return std::move(*this);
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{
      quantize_workload(),        silu_mul_quant_workload(), masked_gemm_workload(),
      contiguous_gemm_workload(), masked_moe_workload(),     dispatch_workload(),
      combine_workload(),         moe_align_workload(),      sorted_gemm_workload(),
      fused_moe_workload(),       quantize_qkv_workload(),   attention_fp8_workload(),
      attention_workload()};
  return all;
}

const Workload& find_workload(std::string_view name) {
  return find_named(workloads(), name, "operator", &Workload::name);
}

const Workload* find_operator_of_other_kernel(std::string_view name) {
  for (const Workload& workload : workloads()) {
    if (workload.name() == name && workload.kernel != name) return &workload;
  }
  return nullptr;
}

std::vector<const Workload*> workloads_of_kernel(std::string_view name) {
  std::vector<const Workload*> found;
  for (const Workload& workload : workloads()) {
    if (workload.kernel == name) found.push_back(&workload);
  }
  if (!found.empty()) return found;
  for (const Workload& workload : workloads()) {
    for (const BuiltinKernel& kernel : workload.kernels(workload.schema.resolve({}))) {
      if (kernel.name == name) return {&workload};
    }
  }
  return {};
}

std::vector<const Workload*> find_workloads(std::string_view name) {
  for (const Workload& workload : workloads()) {
    if (workload.name() == name) return {&workload};
  }
  std::vector<const Workload*> found = workloads_of_kernel(name);
  if (found.empty()) found.push_back(&find_workload(name));
  return found;
}

}  // namespace warpkiln::tools
