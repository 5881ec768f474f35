# An outside project. It sees only what `cmake --install` put in place.
cmake_minimum_required(VERSION 4.4)
project(warpkiln_example LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20) # The public headers must need no more.

find_package(warpkiln REQUIRED)
find_package(CUDAToolkit REQUIRED) # For the example's own cudaMalloc; warpkiln does not need it.

add_executable(example example.cpp)
target_link_libraries(example PRIVATE warpkiln::runtime CUDA::cudart_static)
