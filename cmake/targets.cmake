# The settings that all of the project's own targets share.
function(warpkiln_configure target)
  # Users include the public headers in CUDA files, and nvcc 13.0 goes no further than C++20.
  target_compile_features(${target} PRIVATE cxx_std_23 INTERFACE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}"
                                               "${PROJECT_SOURCE_DIR}/templates")
  # Headers only, so that the installed libraries depend on none of these.
  target_include_directories(${target} SYSTEM PRIVATE ${WARPKILN_PRIVATE_INCLUDES})
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()

# Compiles the device code under `root` into `target`, as the result of `function`.
function(warpkiln_embed target function root)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/*.cu" "${root}/*.cuh"
       "${root}/args/*.hpp")
  list(TRANSFORM files PREPEND "${root}/" OUTPUT_VARIABLE paths)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${files}" "-DFUNCTION=${function}"
            "-DOUTPUT=${output}" -P "${script}"
    DEPENDS ${paths} "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()

# An installed library, warpkiln::<name>, with the public headers of the current folder.
function(warpkiln_library name)
  set(target warpkiln_${name})
  add_library(${target} STATIC ${ARGN})
  add_library(warpkiln::${name} ALIAS ${target})
  warpkiln_configure(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()
