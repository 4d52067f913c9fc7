#pragma once

#include "draft.hpp"
#include "http/message.hpp"
#include "settings.hpp"

#include <deque>
#include <memory>
#include <mutex>
#include <string>

namespace tauloop::server {

/// The page of --inspect, and the latest replies that it shows. Any thread may call it.
class Inspector {
 public:
  static bool has_route(const std::string& path);

  void add(std::shared_ptr<Drafts> drafts, Settings settings);

  /// Answers /inspect (the page), /inspect/replies (their list) and /inspect/replies/NUMBER.
  Response get(const std::string& path);

 private:
  struct Entry {
    std::shared_ptr<Drafts> drafts;
    std::shared_ptr<const Settings> settings;
  };

  std::deque<Entry> latest();

  std::mutex mutex_;
  std::deque<Entry> entries_;  ///< The newest is first.
};

}  // namespace tauloop::server
