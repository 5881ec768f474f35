#include "tools/precompile.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <vector>

#include "runtime/runtime_state.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

/// Calls work(0) to work(count - 1) in child processes, and on_true(index) here for each that
/// returned true. Without processes, it does nothing.
void in_processes(std::size_t count, unsigned jobs, const std::function<bool(std::size_t)>& work,
                  const std::function<void(std::size_t)>& on_true) {
  using Counter = std::atomic<std::size_t>;
  void* shared =
      mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> channel{};
  if (shared == MAP_FAILED || pipe(channel.data()) != 0) return;  // NOLINT(*-no-int-to-ptr)
  Counter& next = *new (shared) Counter(0);

  const pid_t parent = getpid();
  std::vector<pid_t> children(std::min<std::size_t>(jobs, count));
  for (pid_t& child : children) {
    child = fork();
    if (child != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (std::size_t index = next++; index < count && getppid() == parent; index = next++) {
      if (work(index) && write(channel[1], &index, sizeof index) != sizeof index) break;
    }
    _exit(0);
  }
  close(channel[1]);
  for (std::size_t index = 0; TEMP_FAILURE_RETRY(read(channel[0], &index, sizeof index)) > 0;) {
    on_true(index);
  }
  close(channel[0]);
  for (const pid_t child : children) {
    if (child > 0) waitpid(child, nullptr, 0);
  }
  munmap(shared, sizeof(Counter));
}

/// False if it throws.
bool holds(const std::function<bool()>& condition) {
  try {
    return condition();
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void precompile(const Runtime& runtime, std::span<const KernelRequest> requests,
                const Target& target, unsigned jobs,
                const std::function<void(std::size_t)>& on_compiled) {
  CubinStore& store = runtime.state().cubins;
  const auto program = [&](std::size_t index) {
    return make_program(requests[index].kernel, requests[index].parameters, target);
  };
  struct Missing {
    std::size_t index;
    std::size_t source_bytes;
  };
  std::vector<Missing> missing;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    std::size_t bytes = 0;
    const bool is_missing = holds([&] {
      const Program wanted = program(index);
      bytes = wanted.source.text.size();
      return !store.find_current(wanted.key());
    });
    if (is_missing) missing.push_back({index, bytes});
  }
  if (missing.size() < 2 || jobs < 2) return;
  // The slowest first, so that the workers end together.
  std::ranges::stable_sort(missing, [](const Missing& left, const Missing& right) {
    return left.source_bytes > right.source_bytes;
  });
  in_processes(
      missing.size(), jobs,
      [&](std::size_t i) {
        return holds(
            [&] { return store.warm(program(missing[i].index)).origin == Origin::compiler; });
      },
      [&](std::size_t i) {
        if (on_compiled) on_compiled(missing[i].index);
      });
}

}  // namespace warpkiln::tools
