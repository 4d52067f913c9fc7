#pragma once

// Where a JSON document keeps its records.

#include <tauloop/lists/list_file.hpp>

namespace tauloop::lists {

struct Layout {
  enum class Shape : std::uint8_t {
    record,   ///< It is a single one.
    list,     ///< ["a", "b"]
    wrapped,  ///< {"data": ["a", "b"]}
    split,    ///< pandas' {"columns": ["prompt"], "data": [["a"], ["b"]]}
    columns,  ///< {"prompt": ["a", "b"]}, or pandas' default, {"prompt": {"0": "a", "1": "b"}}
  };

  Shape shape = Shape::record;
  std::string key = {};  ///< Of the member that has an entry for each record.

  bool operator==(const Layout&) const = default;
};

Layout layout_of(const nlohmann::json& document, const ListFile& file);

/// The list of records, in any shape but `record`. It may throw the JSON library's exceptions.
nlohmann::json records_in(nlohmann::json document, const Layout& layout, const ListFile& file);

/// A record of the shape `split`.
nlohmann::json with_names(const nlohmann::json& columns, const nlohmann::json& cells);

}  // namespace tauloop::lists
