# Installed packages come first; a missing one is fetched at a pinned tag.
include(FetchContent)

# With `headers_only`, the fetched project is not added to the build.
function(warpkiln_fetch name repository tag)
  if(ARGV3 STREQUAL "headers_only")
    set(skip_build SOURCE_SUBDIR no-such-folder)
  endif()
  # Its warnings are not ours to mend.
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  FetchContent_Declare(${name} GIT_REPOSITORY "https://github.com/${repository}.git"
                       GIT_TAG ${tag} GIT_SHALLOW TRUE SYSTEM ${skip_build})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

# Sets <name>_INCLUDE_DIR for a library that is used through its headers alone.
function(warpkiln_find_headers name header repository tag include_folder)
  find_path(${name}_INCLUDE_DIR "${header}")
  if(NOT ${name}_INCLUDE_DIR)
    warpkiln_fetch(${name} ${repository} ${tag} headers_only)
    set(${name}_INCLUDE_DIR "${${name}_SOURCE_DIR}/${include_folder}" PARENT_SCOPE)
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.4 REQUIRED)
# fmt/std.h came with fmt 9, so an older installation counts as missing.
warpkiln_find_headers(fmt fmt/std.h fmtlib/fmt 12.2.0 include)
warpkiln_find_headers(xxhash xxhash.h Cyan4973/xxHash v0.8.3 .)
warpkiln_find_headers(json nlohmann/json.hpp nlohmann/json v3.12.0 include)
set(WARPKILN_PRIVATE_INCLUDES ${fmt_INCLUDE_DIR} ${xxhash_INCLUDE_DIR} ${json_INCLUDE_DIR}
                              ${CUDAToolkit_INCLUDE_DIRS})

if(WARPKILN_BUILD_TOOLS)
  warpkiln_find_headers(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.7.2 include)
  list(APPEND WARPKILN_PRIVATE_INCLUDES ${cli11_INCLUDE_DIR})
endif()

if(WARPKILN_BUILD_TESTS)
  find_package(Catch2 QUIET)
  if(NOT Catch2_FOUND)
    warpkiln_fetch(catch2 catchorg/Catch2 v3.16.0)
    list(APPEND CMAKE_MODULE_PATH "${catch2_SOURCE_DIR}/extras")
  endif()
endif()
