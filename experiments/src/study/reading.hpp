#pragma once

// The parts of reading a study.

#include <tauloop/experiments/study.hpp>
#include <tauloop/internal/node.hpp>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tauloop::study {

/// A list's entries, or a lone value as a list of one. Fails if there are none.
inline std::span<const internal::Node> entries_of(const internal::Node& node,
                                                  const std::string& path) {
  const bool list = node.kind == internal::Node::Kind::list;
  if (node.kind == internal::Node::Kind::null || (list && node.children.empty())) {
    node.fail(path + " is empty, but needs at least one entry");
  }
  return list ? std::span(node.children) : std::span(&node, 1);
}

inline const std::string& text_of(const internal::Node& node, const std::string& path) {
  if (node.kind != internal::Node::Kind::scalar)
    node.fail(path + " must be text; put it in quotes");
  return node.text;
}

void require_all_utf8(const internal::Node& node);

/// The text of the file that `name` names, which becomes one of the study's inputs. Here and below,
/// names are relative to `folder`.
std::string read_named(const internal::Node& name, const std::filesystem::path& folder,
                       Study& study);

/// Reads `file.py:name` or `module:name`. `form` is what the name is, for the error.
PythonCode read_python(const internal::Node& target, const char* form,
                       const std::filesystem::path& folder, Study& study);

/// Reads a sampler's `python` and `params`, if it has them.
void read_own_sampler(const internal::Node& sampler, Variant& variant,
                      const std::filesystem::path& folder, Study& study);

void read_own_metrics(const internal::Node& list, const std::filesystem::path& folder,
                      Study& study);

/// Reads `prompts`, `columns` and `system`. The study's scoring must be set, to check the answers.
void read_prompts(const internal::Node& document, const std::filesystem::path& folder,
                  Study& study);

/// Adds notices on settings that are probably not what was meant.
void note_likely_mistakes(const internal::Node& document, Study& study);

const internal::Keys& model_keys();
const internal::Keys& prompt_keys();
const internal::Keys& match_keys();

/// The memory that a variant takes, in units of about 150 bytes.
std::size_t weight_of(const Variant& variant);

/// Fails if there are too many sweep points, or if they would weigh too much together.
void require_room(const internal::Node& node, std::size_t points, std::size_t weight_each);

/// Gives `base`, which has all but its config, once for each point of the sampler's sweep.
std::vector<Variant> expand_sampler(const internal::Node& sampler, Variant base,
                                    const std::filesystem::path& folder, Study& study);

}  // namespace tauloop::study
