#pragma once

#include <tauloop/configs/config.hpp>

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tauloop::python {

namespace nb = nanobind;

/// Each token's text, which is read from a Python object when a config first uses it. Copies share
/// the texts and what was looked up in them. Use it only with the GIL.
class LazyVocabulary {
 public:
  /// None, what `_arrays.as_vocabulary` takes, or another LazyVocabulary to share.
  ///
  /// An adapter's source `may_fail`, with a ValueError, since not every tokenizer gives its texts.
  /// A config that can run without them then does.
  explicit LazyVocabulary(nb::handle source, bool may_fail = false);

  /// The config's pipeline, with its texts turned into tokens.
  Pipeline bind(const Config& config);

  /// A list of bytes, or None if no config has used them.
  nb::object used() const;

 private:
  struct Shared {
    nb::object source;
    bool may_fail;
    std::vector<std::string> texts = {};

    /// By the config's JSON. Finding one text means searching every token, for milliseconds.
    std::map<std::string, Pipeline> bound = {};
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace tauloop::python
