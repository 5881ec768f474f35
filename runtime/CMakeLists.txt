warpkiln_library(
  runtime
  cache/cubin_store.cpp
  cache/entry.cpp
  cache/files.cpp
  cache/folder.cpp
  cache/maintenance.cpp
  cuda/device.cpp
  cuda/driver.cpp
  cuda/loader.cpp
  cuda/nvrtc.cpp
  kernel.cpp
  operators/quant.cpp
  operators/quant_call.cpp
  operators/tensor_check.cpp
  runtime.cpp
  tensor.cpp)
set_source_files_properties(cuda/nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
                            WARPKILN_TOOLKIT_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(warpkiln_runtime PUBLIC warpkiln::generator
                      PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
