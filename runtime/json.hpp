#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "warpkiln/model.hpp"
#include "warpkiln/parameters.hpp"
#include "warpkiln/tuning.hpp"

namespace warpkiln {

/// Keeps the order of its keys, at the price of a linear search for each.
using Json = nlohmann::ordered_json;

inline Json json_of(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value.variant());
}

inline Json json_of(const Parameters& parameters) {
  Json object = Json::object();
  for (const auto& [name, value] : parameters) object[name] = json_of(value);
  return object;
}

inline Json json_of(const CaseTiming& timing) {
  const auto rounded = [](double microseconds) { return std::round(microseconds * 1000) / 1000; };
  return {{"inputs", timing.inputs},
          {"default_us", rounded(timing.default_microseconds)},
          {"best_us", rounded(timing.best_microseconds)}};
}

inline Json json_of(const CandidateResult& candidate) {
  return {{"choice", json_of(candidate.choice)},
          {"us", candidate.microseconds > 0 ? Json(candidate.microseconds) : Json()},
          {"problem", candidate.problem.empty() ? Json() : Json(candidate.problem)}};
}

template <typename Item>
Json json_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

inline Json json_of(const TuningResult& result) {
  return {{"default", json_of(result.default_choice)},
          {"best", json_of(result.best)},
          {"tried", result.tried},
          {"total", result.total},
          {"timings", json_of(result.timings)},
          {"candidates", json_of(result.candidates)}};
}

inline Json json_of(const Model& model) {
  return {{"name", model.name},
          {"h", model.h},
          {"d", model.d},
          {"experts", model.experts},
          {"top_k", model.top_k},
          {"scale_format", name_of(model.scale_format)},
          {"limit", model.limit ? Json(*model.limit) : Json()},
          {"head_dim", model.head_dim ? Json(*model.head_dim) : Json()},
          {"covered", model.covered},
          {"not_covered", model.not_covered},
          {"notes", model.notes}};
}

/// A path or a compiler's log need not be UTF-8.
inline std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace warpkiln
