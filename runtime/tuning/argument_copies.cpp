#include "runtime/tuning/argument_copies.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "generator/arithmetic.hpp"

namespace warpkiln {
namespace {

constexpr std::int64_t memory_budget = std::int64_t{512} << 20;
constexpr std::int64_t max_copies = 256;
/// A copy lies at the same place within this many bytes as its source.
constexpr std::int64_t alignment = 1024;

std::size_t span_bytes(const KernelInterface& kernel, std::size_t index, const Tensor& tensor) {
  if (tensor.strides.size() != tensor.shape.size()) {
    kernel.refuse(index, "needs one stride for each dimension");
  }
  std::int64_t elements = 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 0) return 0;
    if (tensor.shape[axis] < 0 || tensor.strides[axis] < 0) {
      kernel.refuse(index, "has a negative extent or stride");
    }
    elements += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return elements * size_of(tensor.dtype);
}

bool is_null(const Argument& argument) {
  const std::uintptr_t zero = 0;
  return std::memcmp(argument.bytes(), &zero, sizeof zero) == 0;
}

std::int64_t pitch_of(const MemoryRun& run) {
  return round_up(static_cast<std::int64_t>(run.bytes + 2 * ArgumentCopies::guard_bytes),
                  alignment) +
         alignment;
}

int copies_for(std::span<const MemoryRun> runs) {
  std::int64_t bytes = 1;
  for (const MemoryRun& run : runs) bytes += pitch_of(run);
  return static_cast<int>(std::clamp<std::int64_t>(memory_budget / bytes, 1, max_copies));
}

}  // namespace

std::vector<MemoryRun> plan_runs(const KernelInterface& kernel,
                                 std::span<const Argument> arguments) {
  kernel.check(arguments);
  std::vector<MemoryRun> tensors;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const device::ArgumentFacts& facts = kernel.arguments[index];
    if (const Tensor* tensor = arguments[index].tensor()) {
      tensors.push_back({static_cast<const std::byte*>(tensor->data),
                         span_bytes(kernel, index, *tensor), tensor->dtype, facts.is_writable != 0,
                         false, index});
    } else if (facts.type.kind == 'p' && !is_null(arguments[index])) {
      kernel.refuse(index, "is a bare pointer, but tuning needs a Tensor, to copy its memory");
    }
  }
  std::erase_if(tensors, [](const MemoryRun& run) { return run.bytes == 0; });
  std::ranges::sort(tensors, [](const MemoryRun& left, const MemoryRun& right) {
    return left.source < right.source;
  });
  std::vector<MemoryRun> runs;
  for (const MemoryRun& next : tensors) {
    if (runs.empty() || next.source >= runs.back().source + runs.back().bytes) {
      runs.push_back(next);
      continue;
    }
    MemoryRun& run = runs.back();
    run.bytes = std::max<std::size_t>(run.bytes, next.source - run.source + next.bytes);
    if (next.dtype != run.dtype) run.dtype = DType::uint8;
    if (next.is_written) run.argument = next.argument;
    run.is_written |= next.is_written;
    run.is_shared = true;
  }
  return runs;
}

ArgumentCopies::ArgumentCopies(const KernelInterface& kernel, std::span<const Argument> arguments)
    : arguments_(arguments), runs_(plan_runs(kernel, arguments)), count_(copies_for(runs_)) {
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    buffers_.emplace_back(is_copied(runs_[run]) ? count_ * pitch_of(runs_[run]) : 0);
    if (is_copied(runs_[run])) copy_run(run, count_, nullptr);
  }
  synchronize();
}

std::int64_t ArgumentCopies::bytes() const {
  std::size_t total = 0;
  for (const MemoryRun& run : runs_) total += run.bytes;
  return static_cast<std::int64_t>(total);
}

std::byte* ArgumentCopies::data(std::size_t run, int copy) const {
  const std::byte* source = runs_[run].source;
  if (!is_copied(runs_[run])) return const_cast<std::byte*>(source);
  std::byte* start = buffers_[run].data() + copy * pitch_of(runs_[run]) + guard_bytes;
  return start +
         (reinterpret_cast<std::uintptr_t>(source) - reinterpret_cast<std::uintptr_t>(start)) %
             alignment;
}

/// Doubles the copies with each step.
void ArgumentCopies::copy_run(std::size_t run, int copies, Stream stream) const {
  const std::size_t bytes = runs_[run].bytes;
  start_copy(data(run), runs_[run].source, bytes, stream);
  for (int done = 1; done < copies; done *= 2) {
    const std::size_t between = (std::min(done, copies - done) - 1) * pitch_of(runs_[run]);
    start_copy(data(run, done), data(run), between + bytes, stream);
  }
}

void ArgumentCopies::restore(int copies, Stream stream) const {
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    if (runs_[run].is_written) copy_run(run, copies, stream);
  }
}

void ArgumentCopies::launch(const Kernel& kernel, const LaunchConfig& config, int copy) const {
  std::vector<Tensor> moved(arguments_.size());
  std::vector<Argument> arguments(arguments_.begin(), arguments_.end());
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].tensor() == nullptr) continue;
    Tensor& tensor = moved[index] = *arguments[index].tensor();
    const auto* const address = static_cast<const std::byte*>(tensor.data);
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const std::byte* source = runs_[run].source;
      if (address >= source && address < source + runs_[run].bytes) {
        tensor.data = data(run, copy) + (address - source);
      }
    }
    arguments[index] = Argument(tensor);
  }
  kernel.launch_list(config, arguments);
}

}  // namespace warpkiln
