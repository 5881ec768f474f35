#include "runtime/cuda/nvrtc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <functional>

#include "generator/definition.hpp"
#include "generator/signature.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/environment.hpp"
#include "warpkiln/errors.hpp"

#define NVRTC(name) function<decltype(name)>(#name)

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

constexpr int newest_known_major = 13;
/// From here on NVRTC has a cache of its own, which calls cuInit and so breaks a later fork.
constexpr Version first_with_own_cache{12, 9};

fs::path toolkit() { return environment("CUDA_HOME").value_or("/usr/local/cuda"); }

std::vector<fs::path> candidates() {
  if (const auto chosen = environment("WARPKILN_NVRTC")) return {*chosen};
  const fs::path built_with = WARPKILN_TOOLKIT_LIBRARY_DIR;
  std::vector<fs::path> paths;
  for (const int major : loadable_cuda_majors()) {
    const std::string name = fmt::format("libnvrtc.so.{}", major);
    paths.insert(paths.end(), {name, toolkit() / "lib64" / name, built_with / name});
  }
  return paths;
}

SharedLibrary open_nvrtc() {
  std::string errors;
  for (const fs::path& path : candidates()) {
    SharedLibrary library(path);
    if (library.is_open()) return library;
    errors += "\n  " + library.error();
  }
  throw Unavailable(fmt::format(
      "compiling needs NVRTC {} or later, no newer than the driver's major version. Install the "
      "CUDA toolkit or NVIDIA's pip package, or set WARPKILN_NVRTC to its libnvrtc.so. Tried:{}",
      oldest_cuda.text(), errors));
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) {
    throw CompileError(fmt::format("NVRTC failed with code {}", static_cast<int>(result)));
  }
}

template <typename GetSize, typename GetBytes>
std::string read_bytes(nvrtcProgram program, GetSize get_size, GetBytes get_bytes) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get_bytes(program, bytes.data()));
  return bytes;
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), std::mem_fn(&std::string::c_str));
  return pointers;
}

std::string up_to_null(const std::string& text) { return text.substr(0, text.find('\0')); }

/// The largest number that stands just before `unit` in ptxas's report.
std::uint32_t reported(std::string_view log, std::string_view unit) {
  std::uint32_t largest = 0;
  for (auto end = log.find(unit); end != std::string_view::npos; end = log.find(unit, end + 1)) {
    const std::size_t start = log.substr(0, end).find_last_not_of("0123456789") + 1;
    std::uint32_t number = 0;
    std::from_chars(log.data() + start, log.data() + end, number);
    largest = std::max(largest, number);
  }
  return largest;
}

[[noreturn]] void throw_no_entry(const Program& program) {
  throw CompileError(
      fmt::format(R"(cannot compile {}: it defines no extern "C" __global__ function called {})",
                  program.label, program.entry));
}

}  // namespace

std::vector<int> loadable_cuda_majors() {
  const int newest = driver_version().value_or(Version{newest_known_major}).major;
  std::vector<int> majors;
  for (int major = std::max(newest, oldest_cuda.major); major >= oldest_cuda.major; --major) {
    majors.push_back(major);
  }
  return majors;
}

template <typename Function>
Function* Nvrtc::function(const char* name) const {
  auto* found = library_.find<Function>(name);
  if (found == nullptr) {
    throw Unavailable(fmt::format("the library that was opened as NVRTC has no {}", name));
  }
  return found;
}

const Nvrtc& Nvrtc::instance() {
  static const Nvrtc nvrtc(open_nvrtc());
  return nvrtc;
}

Nvrtc::Nvrtc(SharedLibrary library) : library_(std::move(library)) {
  check(NVRTC(nvrtcVersion)(&version_.major, &version_.minor));
  Dl_info info{};
  dladdr(library_.find<void>("nvrtcVersion"), &info);
  path_ = info.dli_fname;
  if (version_.is_before(oldest_cuda)) {
    throw Unavailable(fmt::format("{} is NVRTC {}, but {} or later is needed", path_.string(),
                                  version_.text(), oldest_cuda.text()));
  }
  // NVRTC asks for its builtins by bare name, which fails outside the loader's path unless they
  // are open already.
  const SharedLibrary builtins(path_.parent_path() / ("libnvrtc-builtins.so." + version_.text()));
}

std::vector<fs::path> Nvrtc::header_folders() const {
  const fs::path home = path_.parent_path() / "..";
  std::vector<fs::path> folders;
  // For CUDA 12, each of NVIDIA's pip packages has a folder of its own.
  for (const fs::path& root : {home, home / "../cuda_runtime", home / "../cuda_cccl", toolkit()}) {
    folders.insert(folders.end(), {root / "include", root / "include/cccl"});
  }
  return folders;
}

Nvrtc::Build Nvrtc::attempt(const Program& program, const std::string& text) const {
  const Target& target = *program.target;
  if (version_.is_before(target.first_cuda)) {
    throw Unavailable(fmt::format("{} needs NVRTC {} or later, but {} is {}", target.name,
                                  target.first_cuda.text(), path_.string(), version_.text()));
  }
  const std::string architecture = fmt::format("--gpu-architecture={}", target.name);
  std::vector<const char*> options = c_strings(program.options);
  options.push_back(architecture.c_str());
  if (!version_.is_before(first_with_own_cache)) options.push_back("--no-cache");

  std::vector<std::string> aliases(program.source.headers.size());
  for (std::size_t i = 0; i < aliases.size(); ++i) aliases[i] = header_alias(i);

  nvrtcProgram raw = nullptr;
  const std::string file_name = program.entry + ".cu";
  check(NVRTC(nvrtcCreateProgram)(
      &raw, text.c_str(), file_name.c_str(), static_cast<int>(aliases.size()),
      c_strings(program.source.headers).data(), c_strings(aliases).data()));
  ProgramHandle handle(
      raw, [destroy = NVRTC(nvrtcDestroyProgram)](nvrtcProgram owned) { destroy(&owned); });
  const nvrtcResult result =
      NVRTC(nvrtcCompileProgram)(raw, static_cast<int>(options.size()), options.data());
  return {std::move(handle), result,
          up_to_null(read_bytes(raw, NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog)))};
}

Nvrtc::Build Nvrtc::build(const Program& program) const {
  const RenderedSource& source = program.source;
  Build built = attempt(program, source.text);
  if (built.result == NVRTC_SUCCESS) return built;
  // Errors in the generated signature would only bury their cause.
  if (built.log.contains(signature_variable)) {
    built = attempt(program, source.text.substr(0, source.signature_start));
    if (built.result == NVRTC_SUCCESS) throw_no_entry(program);
  }
  throw CompileError(fmt::format("cannot compile {}: {}\n{}", program.label,
                                 NVRTC(nvrtcGetErrorString)(built.result), built.log));
}

Cubin Nvrtc::compile(const Program& program) const {
  const auto [handle, result, log] = build(program);
  if (!log.contains(fmt::format("entry function '{}'", program.entry))) {
    throw_no_entry(program);
  }
  return {.image = read_bytes(handle.get(), NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN)),
          .compiler = version_,
          .resources = {.registers = reported(log, " registers"),
                        .local_bytes = reported(log, " bytes stack frame")}};
}

std::string Nvrtc::ptx(const Program& program) const {
  return up_to_null(
      read_bytes(build(program).handle.get(), NVRTC(nvrtcGetPTXSize), NVRTC(nvrtcGetPTX)));
}

}  // namespace warpkiln
