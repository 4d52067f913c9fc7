#include "study/reading.hpp"

#include <tauloop/io/files.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>

namespace tauloop::study {

using internal::Node;

void require_all_utf8(const Node& node) {
  for (const std::string& text : {node.key, node.text})
    require_utf8(text, node.where + ": the text");
  for (const Node& child : node.children) require_all_utf8(child);
}

std::string read_named(const Node& name, const std::filesystem::path& folder, Study& study) {
  const std::filesystem::path path = folder / text_of(name, "a file's name");
  study.inputs.push_back(path);
  try {
    std::string text = internal::read_text(path, max_text_bytes);
    require_utf8(text, path.string());
    return text;
  } catch (const InputError& error) {
    name.fail(error.what());
  }
}

PythonCode read_python(const Node& target, const char* form, const std::filesystem::path& folder,
                       Study& study) {
  const std::size_t colon = text_of(target, "a name of Python code").rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == target.text.size())
    target.fail(fmt::format("'{0}' must be file.py:{1} or module:{1}", target.text, form));
  const std::string module = target.text.substr(0, colon);
  const std::string file = module.ends_with(".py") ? module : module + ".py";
  std::error_code unusable;
  if (file != module && !std::filesystem::exists(folder / file, unusable)) return {target.text, ""};
  return {target.text, read_named({.kind = Node::Kind::scalar, .where = target.where, .text = file},
                                  folder, study)};
}

}  // namespace tauloop::study
