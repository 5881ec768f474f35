find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m tvm_ffi.config --cmakedir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE tvm_ffi_ROOT COMMAND_ERROR_IS_FATAL ANY)
find_package(tvm_ffi CONFIG REQUIRED)

add_library(
  warpkiln_python MODULE
  binding/attention.cpp
  binding/deploy.cpp
  binding/exchange.cpp
  binding/gemm.cpp
  binding/interop.cpp
  binding/launch_arguments.cpp
  binding/module.cpp
  binding/operator_function.cpp
  binding/quant.cpp
  binding/routed.cpp
  binding/templates.cpp
  binding/timer.cpp)
warpkiln_configure(warpkiln_python)
target_link_libraries(warpkiln_python PRIVATE warpkiln::runtime tvm_ffi::shared)
# Other extensions in the process have their own fmt and JSON.
target_link_options(warpkiln_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(warpkiln_python PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# Where NVIDIA's pip packages put NVRTC 13 and 12, seen from warpkiln/lib and warpkiln/bin.
set(pip_nvrtc "$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_nvrtc/lib")

if(SKBUILD)
  set_target_properties(warpkiln_python warpkiln PROPERTIES INSTALL_RPATH "${pip_nvrtc}")
  install(TARGETS warpkiln_python DESTINATION warpkiln/lib COMPONENT python)
  install(TARGETS warpkiln DESTINATION warpkiln/bin COMPONENT python)
  install(FILES _warpkiln_cli.py DESTINATION . COMPONENT python)
  return()
endif()

# The package as the tests import it: python/ in the build folder, with links to the sources.
set(site "${PROJECT_BINARY_DIR}/python")
file(MAKE_DIRECTORY "${site}/warpkiln/bin")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py warpkiln/*.py)
foreach(source IN LISTS sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${source}" "${site}/${source}" SYMBOLIC)
endforeach()
file(CREATE_LINK ../../../bin/warpkiln "${site}/warpkiln/bin/warpkiln" SYMBOLIC)
set_target_properties(warpkiln_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${site}/warpkiln/lib")
