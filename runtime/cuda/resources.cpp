#include "runtime/cuda/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <exception>

#include "generator/arithmetic.hpp"
#include "runtime/cuda/driver.hpp"

// CUDA 13's header picks a version of this call that drivers before 12.8 lack.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);  // NOLINT

namespace warpkiln {
namespace {

CUdeviceptr address_of(const std::byte* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

void copy_rows(CUDA_MEMCPY2D copy, const Region& region) {
  if (region.rows == 0 || region.row_bytes == 0) return;
  copy.srcPitch = std::max(copy.srcPitch, region.row_bytes);
  copy.dstPitch = std::max(copy.dstPitch, region.row_bytes);
  copy.WidthInBytes = region.row_bytes;
  copy.Height = region.rows;
  synchronize();
  WARPKILN_DRIVER(cuMemcpy2DUnaligned)(&copy);
  synchronize();
}

std::shared_ptr<CUevent_st> make_event() {
  CUevent event = nullptr;
  WARPKILN_DRIVER(cuEventCreate)(&event, CU_EVENT_DEFAULT);
  return {event, [](CUevent owned) { WARPKILN_DRIVER(cuEventDestroy).unchecked(owned); }};
}

}  // namespace

DeviceBuffer::DeviceBuffer(std::size_t bytes)
    : size_(round_up(std::max<std::int64_t>(static_cast<std::int64_t>(bytes), 1), 16)) {
  CUdeviceptr address = 0;
  const CUresult result = WARPKILN_DRIVER(cuMemAlloc).unchecked(&address, size_);
  if (result != CUDA_SUCCESS) {
    throw_driver_error(fmt::format("allocating {} MiB on the GPU", size_ >> 20), result);
  }
  data_.reset(std::bit_cast<std::byte*>(address),
              [](std::byte* owned) { WARPKILN_DRIVER(cuMemFree).unchecked(address_of(owned)); });
  fill(poison);
}

void DeviceBuffer::fill(unsigned char value) const {
  synchronize();
  start_fill(data(), value, size_);
  synchronize();
}

void DeviceBuffer::write(const void* source, const Region& region) const {
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = source;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstDevice = address_of(data() + region.offset);
  copy.dstPitch = region.pitch;
  copy_rows(copy, region);
}

void DeviceBuffer::read(void* destination, const Region& region) const {
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = address_of(data() + region.offset);
  copy.srcPitch = region.pitch;
  copy.dstMemoryType = CU_MEMORYTYPE_HOST;
  copy.dstHost = destination;
  copy_rows(copy, region);
}

void start_copy(std::byte* destination, const std::byte* source, std::size_t bytes, Stream stream) {
  WARPKILN_DRIVER(cuMemcpyDtoDAsync)(address_of(destination), address_of(source), bytes, stream);
}

void start_fill(std::byte* destination, unsigned char value, std::size_t bytes) {
  WARPKILN_DRIVER(cuMemsetD8Async)(address_of(destination), value, bytes, nullptr);
}

void synchronize() { WARPKILN_DRIVER(cuCtxSynchronize)(); }

OwnedStream::OwnedStream() {
  CUstream stream = nullptr;
  WARPKILN_DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
  stream_.reset(stream, [](CUstream owned) { WARPKILN_DRIVER(cuStreamDestroy).unchecked(owned); });
}

Graph::Graph(Stream stream, const std::function<void()>& record) {
  WARPKILN_DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  std::exception_ptr failure;
  try {
    record();
  } catch (...) {
    failure = std::current_exception();  // The capture must end first.
  }
  CUgraph graph = nullptr;
  const CUresult ended = WARPKILN_DRIVER(cuStreamEndCapture).unchecked(stream, &graph);
  const std::shared_ptr<CUgraph_st> owner(
      graph, [](CUgraph owned) { WARPKILN_DRIVER(cuGraphDestroy).unchecked(owned); });
  if (failure) std::rethrow_exception(failure);
  if (ended != CUDA_SUCCESS) throw_driver_error("capturing a graph", ended);
  CUgraphExec executable = nullptr;
  WARPKILN_DRIVER(cuGraphInstantiateWithFlags)(&executable, graph, 0);
  executable_.reset(
      executable, [](CUgraphExec owned) { WARPKILN_DRIVER(cuGraphExecDestroy).unchecked(owned); });
}

void Graph::launch(Stream stream) const {
  WARPKILN_DRIVER(cuGraphLaunch)(executable_.get(), stream);
}

double elapsed_microseconds(Stream stream, const std::function<void()>& work) {
  const auto start = make_event();
  const auto end = make_event();
  WARPKILN_DRIVER(cuEventRecord)(start.get(), stream);
  work();
  WARPKILN_DRIVER(cuEventRecord)(end.get(), stream);
  WARPKILN_DRIVER(cuEventSynchronize)(end.get());
  float milliseconds = 0;
  WARPKILN_DRIVER(cuEventElapsedTime)(&milliseconds, start.get(), end.get());
  return milliseconds * 1000.0;
}

}  // namespace warpkiln
