#include "tools/cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace warpkiln::tools {

Json json_of(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value.variant());
}

Json json_of(const Parameters& parameters) {
  Json object = Json::object();
  for (const auto& [name, value] : parameters) object[name] = json_of(value);
  return object;
}

void print_json(const Json& json) {
  // A path need not be UTF-8.
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const Table& table, std::string_view indent) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    fmt::print("{}", indent);
    for (std::size_t i = 0; i + 1 < row.size(); ++i) fmt::print("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", row.back());
  }
}

Progress::Progress(std::string activity, std::size_t total)
    : activity_(std::move(activity)), total_(total), is_shown_(isatty(STDERR_FILENO) != 0) {
  draw();
}

Progress::~Progress() {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
}

void Progress::advance() {
  const std::scoped_lock lock(mutex_);
  ++done_;
  draw();
}

void Progress::draw() const {
  if (is_shown_) fmt::print(stderr, "\r{} {}/{}", activity_, done_, total_);
}

}  // namespace warpkiln::tools
