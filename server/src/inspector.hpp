#pragma once

#include "generation.hpp"
#include "message.hpp"

#include <deque>
#include <memory>
#include <mutex>
#include <string>

namespace tauloop::server {

/// The page of --inspect, and the latest replies that it shows. Any thread may call it.
class Inspector {
 public:
  static bool has_route(const std::string& path);

  /// `label` says which settings the request had.
  void add(std::shared_ptr<Generation> generation, std::string label);

  /// Answers /inspect (the page), /inspect/replies (their list) and /inspect/replies/NUMBER.
  Response get(const std::string& path);

 private:
  struct Entry {
    std::shared_ptr<Generation> generation;
    std::string label;
  };

  std::deque<Entry> latest();

  std::mutex mutex_;
  std::deque<Entry> entries_;  ///< The newest is first.
};

}  // namespace tauloop::server
