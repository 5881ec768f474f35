#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace warpkiln {

/// An environment variable, unless it is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// `chosen`, else what the variable names, as an absolute path. Empty if there is neither.
inline std::filesystem::path chosen_path(std::filesystem::path chosen, const char* variable) {
  if (chosen.empty()) chosen = environment(variable).value_or("");
  std::error_code ignored;  // Without a working directory there is no such path.
  return chosen.empty() ? chosen : std::filesystem::absolute(chosen, ignored);
}

/// warpkiln's folder in the one that an XDG variable names, else in $HOME/<under_home>. Empty if
/// there is neither.
inline std::filesystem::path user_folder(const char* variable, const char* under_home) {
  std::filesystem::path base = environment(variable).value_or("");
  // The XDG rules say to ignore a relative path.
  if (!base.is_absolute())
    base = std::filesystem::path(environment("HOME").value_or("")) / under_home;
  return base.is_absolute() ? base / "warpkiln" : "";
}

}  // namespace warpkiln
