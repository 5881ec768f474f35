#pragma once

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "warpkiln/runtime.hpp"
#include "warpkiln/tensor.hpp"

// Between Python's values, as tvm-ffi hands them over, and warpkiln's.
namespace warpkiln::python {

namespace ffi = tvm::ffi;

/// The one that configure() made last.
Runtime current_runtime();

/// As UTF-8, which Python insists on. A message may quote a path or a file that is not.
std::string message_of(std::string_view bytes);

/// Throws the exception in flight as the Python class of the same name.
[[noreturn]] void rethrow_for_python();

/// A Python callable for `body`, which takes ffi::PackedArgs.
template <typename Body>
ffi::Function function_of(Body body) {
  return ffi::Function::FromPacked(
      [body = std::move(body)](ffi::PackedArgs args, ffi::Any* result) {
        try {
          *result = body(args);
        } catch (const std::exception&) {
          rethrow_for_python();
        }
      });
}

/// For a function that never returns None. tvm-ffi 0.1.9 prints a Ctrl-C that it meets on its way
/// into Python and returns None instead, so pending signals are handled first.
template <typename... Args>
ffi::Any call_python(const ffi::Function& function, const Args&... args) {
  if (TVMFFIEnvCheckSignals() != 0) throw ffi::EnvErrorAlreadySet();
  ffi::Any answer = function(args...);
  if (answer == nullptr) throw ffi::Error("KeyboardInterrupt", "", "");
  return answer;
}

/// Adds a function to the module, as `static const Export name("name", body)`.
struct Export {
  Export(const char* name, ffi::Any (*body)(ffi::PackedArgs));
};

/// "a str", or "a tensor".
std::string describe(const ffi::AnyView& value);

/// From the bytes of os.fsencode().
inline std::filesystem::path path_of(const ffi::AnyView& value) {
  return std::string(value.cast<ffi::Bytes>());
}

/// Null if it is not a tensor.
const DLTensor* tensor_in(const ffi::AnyView& value);

/// Nothing for a type that DType lacks.
std::optional<DType> dtype_of(DLDataType type);

const void* data_of(const DLTensor& tensor);

Memory memory_of(const DLTensor& tensor);

/// The stream that the tensors' own library is working on.
Stream current_stream(int gpu);

/// Reads the arguments of one operator call. Refusals name the argument.
class CallReader {
 public:
  explicit CallReader(std::string_view operation) : operation_(operation) {}

  /// It must be on the same GPU as the tensors before it.
  Tensor tensor(std::string_view name, const ffi::AnyView& value);

  std::optional<Tensor> optional_tensor(std::string_view name, const ffi::AnyView& value) {
    if (value == nullptr) return std::nullopt;
    return tensor(name, value);
  }

  /// Nothing for None.
  template <typename Number>
  std::optional<Number> number(std::string_view name, const ffi::AnyView& value) const {
    if (value == nullptr) return std::nullopt;
    if (const auto held = value.try_cast<Number>()) return held;
    if (std::is_same_v<Number, bool>) refuse_type(name, value, "a bool");
    refuse_type(name, value, std::is_integral_v<Number> ? "an int" : "a number");
  }

  /// An int that is not negative, or nothing for None.
  std::optional<std::int64_t> count(std::string_view name, const ffi::AnyView& value) const;

  /// An int from 1 to `most`.
  std::int64_t size(std::string_view name, const ffi::AnyView& value, std::int64_t most) const;

  std::optional<int> max_sms(const ffi::AnyView& value) const {
    const auto sms = number<std::int64_t>("max_sms", value);
    if (!sms) return std::nullopt;
    using Limits = std::numeric_limits<int>;
    return std::clamp<std::int64_t>(*sms, Limits::min(), Limits::max());
  }

  bool pdl(const ffi::AnyView& value) const { return number<bool>("pdl", value).value_or(true); }

  int gpu() const { return gpu_; }

 private:
  [[noreturn]] void refuse_type(std::string_view name, const ffi::AnyView& value,
                                std::string_view wanted) const;

  std::string_view operation_;
  std::string_view first_;
  int gpu_ = -1;
};

}  // namespace warpkiln::python
