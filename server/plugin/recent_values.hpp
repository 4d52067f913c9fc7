#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace tauloop::server {

/// A small cache of what was made from a request's settings, which any thread may use. Requests
/// choose the keys, so it is bounded: it starts afresh when it is full, and skips very long keys.
template <class Value, std::size_t most_values = 16>
class RecentValues {
 public:
  std::optional<Value> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = values_.find(key);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  }

  void add(const std::string& key, const Value& value) {
    constexpr std::size_t longest_key = 1 << 20;
    if (key.size() > longest_key) return;
    const std::scoped_lock lock(mutex_);
    if (values_.size() == most_values) values_.clear();
    values_.insert_or_assign(key, value);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Value> values_;
};

}  // namespace tauloop::server
