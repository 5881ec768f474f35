include(Catch)

set(skipped 77)
set(no_records "WARPKILN_RECORDS=set:${CMAKE_CURRENT_BINARY_DIR}/no-records.json")
set(test_cache "WARPKILN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")

if(NOT Catch2_FOUND OR Catch2_VERSION VERSION_GREATER_EQUAL 3)
  set(catch_version 3)
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
else()
  set(catch_version 2)
  add_library(test_main STATIC support/main.cpp)
  warpkiln_configure(test_main)
  target_compile_definitions(test_main PRIVATE WARPKILN_CATCH_VERSION=2)
  target_compile_options(test_main PRIVATE -O0)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
endif()

# CTest runs each test case in a process of its own.
function(warpkiln_test_program name prefix)
  add_executable(${name} ${ARGN})
  warpkiln_configure(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE WARPKILN_CATCH_VERSION=${catch_version}
                                             WARPKILN_SKIPPED=${skipped})
  target_link_libraries(${name} PRIVATE warpkiln_tools test_main)
  # Without SKIP_IS_FAILURE, a recent Catch2 replaces our status for a skipped test with its own.
  catch_discover_tests(${name} SKIP_IS_FAILURE TEST_PREFIX "${prefix}:"
                       PROPERTIES SKIP_RETURN_CODE ${skipped} TIMEOUT 300
                       ENVIRONMENT "${test_cache}" ENVIRONMENT_MODIFICATION "${no_records}")
endfunction()

warpkiln_test_program(
  host-tests
  host
  fuzz/readers.cpp
  fuzz/readers_test.cpp
  generator/code_scan_test.cpp
  generator/declaration_test.cpp
  generator/parameters_test.cpp
  generator/program_test.cpp
  generator/space_test.cpp
  runtime/attention_call_test.cpp
  runtime/cubin_store_test.cpp
  runtime/entry_test.cpp
  runtime/exchange_call_test.cpp
  runtime/fused_call_test.cpp
  runtime/gemm_call_test.cpp
  runtime/kernel_interface_test.cpp
  runtime/manifest_test.cpp
  runtime/model_test.cpp
  runtime/nvrtc_test.cpp
  runtime/quant_call_test.cpp
  runtime/records_test.cpp
  runtime/search_test.cpp
  runtime/sorted_call_test.cpp
  runtime/template_files_test.cpp
  support/faults.cpp
  tools/axes_test.cpp
  tools/operator_tuning_test.cpp
  tools/reference_test.cpp)
target_link_options(host-tests PRIVATE
                    LINKER:--wrap=open,--wrap=read,--wrap=write,--wrap=flock,--wrap=rename)

warpkiln_test_program(
  gpu-tests
  gpu
  gpu/align_test.cpp
  gpu/allocations.cpp
  gpu/attention_launch_test.cpp
  gpu/attention_shapes_test.cpp
  gpu/attention_values_test.cpp
  gpu/compare_test.cpp
  gpu/deploy_test.cpp
  gpu/engine_test.cpp
  gpu/exchange_test.cpp
  gpu/fused_launch_test.cpp
  gpu/fused_test.cpp
  gpu/gemm_launch_test.cpp
  gpu/gemm_test.cpp
  gpu/layer_test.cpp
  gpu/quant_shapes_test.cpp
  gpu/quant_values_test.cpp
  gpu/sorted_gemm_test.cpp
  gpu/tuning_test.cpp)
warpkiln_embed(gpu-tests embedded_test_kernels "${CMAKE_CURRENT_SOURCE_DIR}/gpu/kernels")
warpkiln_test_program(fork-test gpu gpu/fork_test.cpp)

add_library(fake-driver SHARED support/fake_driver.cpp)
warpkiln_configure(fake-driver)
set_target_properties(fake-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY
                                             "${CMAKE_CURRENT_BINARY_DIR}/fake-driver")
add_test(NAME "fake driver: loading a model" COMMAND gpu-tests "[no launch]")
set_tests_properties("fake driver: loading a model" PROPERTIES ENVIRONMENT_MODIFICATION
                     "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/fake-driver;${no_records}")

# docs/development.md says how to build and run it.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz-readers fuzz/readers.cpp)
  warpkiln_configure(fuzz-readers)
  target_link_libraries(fuzz-readers PRIVATE warpkiln_tools -fsanitize=fuzzer)
endif()

find_program(COMPUTE_SANITIZER compute-sanitizer HINTS "${CUDAToolkit_BIN_DIR}")
foreach(tool memcheck racecheck synccheck initcheck)
  set(name "sanitizer: ${tool}")
  add_test(NAME "${name}" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/gpu/sanitize" $<TARGET_FILE_DIR:gpu-tests>
                                  "${COMPUTE_SANITIZER}" ${tool})
  set_tests_properties("${name}" PROPERTIES SKIP_RETURN_CODE ${skipped} TIMEOUT 900 ENVIRONMENT "${test_cache}")
endforeach()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.py)
foreach(file IN LISTS python_tests)
  add_test(NAME "pytest: ${file}" COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
                                          "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  set_tests_properties("pytest: ${file}" PROPERTIES TIMEOUT 1200 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in"
                       ENVIRONMENT "WARPKILN_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
