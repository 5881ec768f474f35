#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "runtime/files.hpp"
#include "warpkiln/errors.hpp"
#include "warpkiln/parameters.hpp"

// Reading users' JSON files. Refusals are InvalidArgument, in words that follow the file's name.
namespace warpkiln {

/// Sorts its keys, so that no file takes quadratic time.
using JsonInput = nlohmann::json;

struct JsonLimits {
  std::size_t bytes;
  int depth;
};

/// Refuses text past the limits without parsing it. `on_close` gets the depth and the offset that
/// follow each closing bracket.
void require_within(std::string_view text, const JsonLimits& limits,
                    const std::function<void(int, std::size_t)>& on_close = {});

/// The text must be one object.
JsonInput parse_object(std::string_view text, const JsonLimits& limits);

void require_format(const JsonInput& document, int format);

/// The library's own conversions do not check the range.
unsigned count_of(const JsonInput& json, unsigned most = std::numeric_limits<unsigned>::max());

Parameters parameters_of(const JsonInput& json);

/// The start of a value, for a message.
std::string excerpt(const JsonInput& json);

/// Returns work(). A refusal, or the JSON library's complaint, gets `place` in front.
template <typename Work>
auto reading(std::string_view place, const Work& work) {
  constexpr std::size_t longest_complaint = 400;
  try {
    return work();
  } catch (const JsonInput::exception& error) {
    throw InvalidArgument(std::string(place) + ": " +
                          std::string(error.what()).substr(0, longest_complaint));
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(std::string(place) + ": " + error.what());
  }
}

/// Returns decode(the file's text).
template <typename Decode>
auto decode_file(const std::filesystem::path& path, const JsonLimits& limits,
                 const Decode& decode) {
  const std::string text = read_named_file(path, limits.bytes + 1);
  return reading(path.string(), [&] { return decode(text); });
}

}  // namespace warpkiln
