add_library(
  warpkiln_tools STATIC
  axes.cpp
  gpu/limits.cpp
  gpu/probes.cpp
  precompile.cpp
  workloads/attention_reference.cpp
  workloads/attention_trial.cpp
  workloads/attention_workload.cpp
  workloads/exchange_trial.cpp
  workloads/exchange_workload.cpp
  workloads/expert_weights.cpp
  workloads/fused_trial.cpp
  workloads/fused_workload.cpp
  workloads/gemm_reference.cpp
  workloads/gemm_tensors.cpp
  workloads/gemm_trial.cpp
  workloads/gemm_workload.cpp
  workloads/inputs.cpp
  workloads/number_formats.cpp
  workloads/operator_tuning.cpp
  workloads/qkv_reference.cpp
  workloads/quant_output.cpp
  workloads/quant_reference.cpp
  workloads/quant_tensors.cpp
  workloads/quant_trial.cpp
  workloads/quant_workload.cpp
  workloads/real_rows.cpp
  workloads/routed_ids.cpp
  workloads/routing.cpp
  workloads/sorted_trial.cpp
  workloads/sorted_workload.cpp
  workloads/workload.cpp)
warpkiln_configure(warpkiln_tools)
warpkiln_embed(warpkiln_tools embedded_probes "${CMAKE_CURRENT_SOURCE_DIR}/gpu/probes")
target_link_libraries(warpkiln_tools PUBLIC warpkiln::runtime Threads::Threads)

add_executable(
  warpkiln
  cli/cache.cpp
  cli/doctor.cpp
  cli/list.cpp
  cli/main.cpp
  cli/measure.cpp
  cli/options.cpp
  cli/output.cpp
  cli/source.cpp
  cli/tune.cpp
  cli/tune_report.cpp
  cli/warm.cpp
  cli/warm_plan.cpp)
warpkiln_configure(warpkiln)
target_compile_definitions(warpkiln PRIVATE WARPKILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(warpkiln PRIVATE warpkiln_tools)
install(TARGETS warpkiln)

add_executable(warpkiln-jit-bench bench/jit_bench.cpp)
warpkiln_configure(warpkiln-jit-bench)
target_link_libraries(warpkiln-jit-bench PRIVATE warpkiln_tools)
