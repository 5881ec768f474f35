warpkiln_library(
  runtime
  cache/cubin_store.cpp
  cache/entry.cpp
  cache/folder.cpp
  cache/maintenance.cpp
  cuda/device.cpp
  cuda/driver.cpp
  cuda/loader.cpp
  cuda/nvrtc.cpp
  cuda/resources.cpp
  cuda/tensor_map.cpp
  files.cpp
  kernel.cpp
  kernel_interface.cpp
  operators/attention_call.cpp
  operators/attention_handle.cpp
  operators/attention_tensors.cpp
  operators/exchange_call.cpp
  operators/fused_call.cpp
  operators/fused_handle.cpp
  operators/gemm_call.cpp
  operators/gemm_plan.cpp
  operators/handles.cpp
  operators/qkv_call.cpp
  operators/quant_call.cpp
  operators/sorted_call.cpp
  operators/tensor_check.cpp
  runtime.cpp
  template_files.cpp
  tensor.cpp
  tuning/argument_copies.cpp
  tuning/probes.cpp
  tuning/ranking.cpp
  tuning/record_lookup.cpp
  tuning/records_file.cpp
  tuning/records_text.cpp
  tuning/search.cpp
  tuning/template_subject.cpp
  tuning/timer.cpp
  tuning/tuning.cpp)
warpkiln_embed(warpkiln_runtime embedded_tuning_probes "${CMAKE_CURRENT_SOURCE_DIR}/tuning/probes")
set_source_files_properties(cuda/nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
                            WARPKILN_TOOLKIT_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(warpkiln_runtime PUBLIC warpkiln::generator
                      PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
