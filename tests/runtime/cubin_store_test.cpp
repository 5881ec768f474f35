#include "runtime/cache/cubin_store.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "runtime/cache/maintenance.hpp"
#include "runtime/cuda/loader.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/child.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tiny_kernel.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

/// A store that records its warnings, with a driver that takes any ELF image.
struct TestStore {
  explicit TestStore(const fs::path& folder, std::chrono::milliseconds lock_wait = 10min)
      : TestStore(RuntimeOptions{folder, lock_wait}) {}

  explicit TestStore(const RuntimeOptions& options) : store(with_warnings(options)) {}

  RuntimeOptions with_warnings(RuntimeOptions options) {
    options.on_warning = [this](std::string_view text) { warnings.emplace_back(text); };
    return options;
  }

  Origin load(int value = 1) {
    bool was_used = false;
    const Origin origin = store.load(tiny_program(value), [&](const Cubin& cubin) {
      if (!cubin.image.starts_with("\177ELF")) throw CubinRejected("not an image");
      was_used = true;
    });
    if (!was_used) throw Error("no cubin was handed over");
    return origin;
  }

  fs::path entry(int value = 1) const {
    return store.folder().entry_path(tiny_program(value).key().hex(),
                                     Nvrtc::instance().version().major);
  }

  void plant(const Cubin& cubin) const {
    store.folder().publish({tiny_program().key(), "", cubin});
  }

  std::vector<std::string> warnings;
  CubinStore store;
};

/// A child that has compiled, holds the lock, and is stopped just before it publishes.
pid_t start_stuck_writer(const fs::path& folder) {
  const pid_t child = start_child([&] {
    const Fault stop("rename", [] { return std::raise(SIGSTOP); });
    return static_cast<int>(TestStore(folder).load());
  });
  waitpid(child, nullptr, WUNTRACED);
  return child;
}

}  // namespace

TEST_CASE("a miss publishes one file and a hit takes no lock and writes nothing") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  CHECK(cache.load() == Origin::compiler);
  CHECK(scratch.files() == std::set{cache.entry()});

  const auto long_ago = fs::last_write_time(scratch.path()) - 1h;
  fs::last_write_time(scratch.path(), long_ago);
  fs::last_write_time(cache.entry(), long_ago);
  CHECK(cache.load() == Origin::disk);
  CHECK(fs::last_write_time(scratch.path()) == long_ago);
  CHECK(fs::last_write_time(cache.entry()) == long_ago);
  CHECK(cache.warnings.empty());
}

TEST_CASE("of 16 processes that ask for one key in a folder that does not exist one compiles") {
  const Scratch scratch;
  std::vector<pid_t> children(16);
  for (pid_t& child : children) {
    child =
        start_child([&] { return static_cast<int>(TestStore(scratch.path() / "a/b/c").load()); });
  }
  std::multiset<int> origins;
  for (const pid_t child : children) origins.insert(exit_status(child));
  CHECK(origins.count(static_cast<int>(Origin::compiler)) == 1);
  CHECK(origins.count(static_cast<int>(Origin::disk)) == 15);
}

TEST_CASE("a stopped process delays others for a bounded time and keeps its files") {
  const Scratch scratch;
  const pid_t writer = start_stuck_writer(scratch.path());
  TestStore cache(scratch.path(), 50ms);
  CHECK(cache.load() == Origin::compiler);
  CHECK(prune(cache.store.folder(), {.age = 0h}).empty());
  kill(writer, SIGCONT);
  CHECK(exit_status(writer) == static_cast<int>(Origin::compiler));
  CHECK(scratch.files() == std::set{cache.entry()});
  CHECK(cache.load() == Origin::disk);
}

TEST_CASE("a killed process delays no one and prune clears up after it") {
  const Scratch scratch;
  const pid_t writer = start_stuck_writer(scratch.path());
  kill(writer, SIGKILL);
  CHECK(exit_status(writer) == -1);
  TestStore cache(scratch.path());
  CHECK(cache.load() == Origin::compiler);
  CHECK(prune(cache.store.folder()).size() == 1);
  CHECK(scratch.files() == std::set{cache.entry()});
}

TEST_CASE("a bad entry is rebuilt and replaced") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  cache.load();
  std::string bytes = read_bytes(cache.entry());
  SECTION("empty") { write_bytes(cache.entry(), ""); }
  SECTION("cut in half") { write_bytes(cache.entry(), bytes.substr(0, bytes.size() / 2)); }
  SECTION("a flipped byte") {
    bytes[bytes.size() / 2] ^= 1;
    write_bytes(cache.entry(), bytes);
  }
  SECTION("absurdly large") { fs::resize_file(cache.entry(), max_entry_bytes + 1); }
  SECTION("another key's") {
    cache.load(2);
    fs::rename(cache.entry(2), cache.entry());
  }
  SECTION("rejected by the driver") { cache.plant({"junk", Nvrtc::instance().version(), {}}); }
  SECTION("a FIFO") {
    fs::remove(cache.entry());
    REQUIRE(mkfifo(cache.entry().c_str(), 0600) == 0);
  }
  CHECK(cache.load() == Origin::compiler);
  CHECK(cache.load() == Origin::disk);
}

TEST_CASE("trouble with the disk warns once and publishes nothing but fails warm") {
  using Row = std::pair<const char*, int>;
  const Row row = GENERATE(Row{"write", ENOSPC}, Row{"open", ESTALE}, Row{"open", EROFS},
                           Row{"rename", ESTALE});
  const std::string reason = std::generic_category().message(row.second);
  const Scratch scratch;
  TestStore cache(scratch.path());
  {
    const Fault fault(row.first, row.second);
    CHECK(cache.load(1) == Origin::compiler);
    CHECK(cache.load(2) == Origin::compiler);
    CHECK_ERROR(cache.store.warm(tiny_program()), CacheError, reason);
  }
  REQUIRE(cache.warnings.size() == 1);
  CHECK(cache.warnings[0].contains(reason));
  CHECK(scratch.files().empty());
}

TEST_CASE("an entry that cannot be read is compiled in memory") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  cache.load();
  const Fault fault("read", ESTALE);
  CHECK(cache.load() == Origin::compiler);
  CHECK(cache.warnings.size() == 1);
}

TEST_CASE("a file system without locks still gets its entries") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  const Fault fault("flock", ENOLCK);
  CHECK(cache.load() == Origin::compiler);
  CHECK(cache.load() == Origin::disk);
}

TEST_CASE("without a home a miss compiles in memory") {
  CHECK(exit_status(start_child([] {
          for (const char* name : {"HOME", "XDG_CACHE_HOME", "WARPKILN_CACHE_DIR"}) unsetenv(name);
          TestStore cache("");
          const bool compiles = cache.load() == Origin::compiler;
          return compiles && cache.load() == Origin::compiler && cache.warnings.size() == 1 ? 0 : 1;
        })) == 0);
}

TEST_CASE("warm rebuilds what an older compiler made but a launch takes it") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  Cubin cubin = Nvrtc::instance().compile(tiny_program());
  const int age = GENERATE(1, -1);
  cubin.compiler.minor -= age;
  cache.plant(cubin);
  CHECK(cache.load() == Origin::disk);
  CHECK(cache.store.warm(tiny_program()).origin == (age > 0 ? Origin::compiler : Origin::disk));
  CHECK(cache.store.warm(tiny_program()).origin == Origin::disk);
}

TEST_CASE("entries of CUDA 12 and 13 live side by side") {
  const Scratch scratch;
  TestStore cache(scratch.path());
  Cubin other = Nvrtc::instance().compile(tiny_program());
  other.compiler.major = other.compiler.major == 12 ? 13 : 12;
  cache.plant(other);
  if (other.compiler.major == 12) CHECK(cache.load() == Origin::disk);
  CHECK(cache.store.warm(tiny_program()).origin == Origin::compiler);
  CHECK(scratch.files().size() == 2);
}

TEST_CASE("a failed compile leaves the cache empty") {
  const Scratch scratch;
  const Runtime runtime({.cache_dir = scratch.path()});
  CHECK_THROWS_AS(runtime.warm(tiny_kernel(), {}, "sm_90a"), CompileError);
  CHECK(scratch.files().empty());
}

TEST_CASE("read-only folders are searched first and never written") {
  const Scratch shipped;
  const Scratch own;
  TestStore(shipped.path()).load(1);
  const auto files = shipped.files();
  TestStore cache(RuntimeOptions{.cache_dir = own.path(),
                                 .read_only_cache_dirs = {"/nonexistent", shipped.path()}});
  CHECK(cache.load(1) == Origin::disk);
  CHECK(own.files().empty());
  CHECK(cache.load(2) == Origin::compiler);
  CHECK(cache.warnings ==
        std::vector<std::string>{"there is no read-only cache folder /nonexistent"});

  SECTION("damage in one is made up for in the writable folder") {
    write_bytes(*files.begin(), "");
    CHECK(cache.load(1) == Origin::compiler);
    CHECK(cache.load(1) == Origin::disk);
    CHECK(fs::file_size(*files.begin()) == 0);
  }
  SECTION("warm copies from them") {
    CHECK(cache.store.warm(tiny_program(1)).origin == Origin::disk);
    CHECK(read_bytes(cache.entry(1)) == read_bytes(*files.begin()));
  }
  CHECK(shipped.files() == files);
}

TEST_CASE("strict mode refuses a miss but not warm and the counters tell") {
  const Scratch scratch;
  TestStore cache(RuntimeOptions{.cache_dir = scratch.path(), .strict = true});
  CHECK_ERROR(cache.load(), CacheMiss, "tiny sm_90a VALUE=1");
  CHECK(scratch.files().empty());
  CHECK(cache.store.counters().misses == 1);
  CHECK(cache.store.counters().compile_time.count() == 0);

  cache.store.warm(tiny_program());
  CHECK(cache.load() == Origin::disk);
  CHECK(cache.store.counters().disk_hits == 1);
  CHECK(cache.store.counters().misses == 2);
  CHECK(cache.store.counters().compile_time.count() > 0);

  cache.plant({"junk", Nvrtc::instance().version(), {}});
  CHECK_ERROR(cache.load(), CacheMiss, "not an image");
}
