#pragma once

#include <tauloop/scan/scan.hpp>

namespace tauloop::scanning {

/// The options' format, or else what the extension or a pipe's first lines say. A note is given if
/// plain text looks like something else.
lists::Format format_for(const lists::ListFile& file, const Options& options);

}  // namespace tauloop::scanning
