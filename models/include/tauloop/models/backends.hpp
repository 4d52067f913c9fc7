#pragma once

#include <tauloop/models/language_model.hpp>

#include <functional>
#include <memory>
#include <string>

namespace tauloop {

/// Opens a model on a back end of the Python package. The native command has none.
using OpenPythonModel = std::function<std::unique_ptr<LanguageModel>(const ModelOptions&)>;

/// Opens a model with the back end that it asks for, and downloads it first if need be.
std::unique_ptr<LanguageModel> open_model(const ModelOptions& options,
                                          const Progress& progress = {},
                                          const OpenPythonModel& open_in_python = {});

/// Throws the InputError that tells how to get the Python package, with an `extra` such as "[ray]".
[[noreturn]] void refuse_without_python(const std::string& what, const std::string& extra = "");

}  // namespace tauloop
