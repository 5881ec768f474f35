#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{quantize_workload(), silu_mul_quant_workload()};
  return all;
}

const Workload& find_workload(std::string_view name) {
  return find_named(workloads(), name, "operator", &Workload::name);
}

}  // namespace warpkiln::tools
