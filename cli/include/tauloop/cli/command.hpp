#pragma once

#include <tauloop/experiments/extensions.hpp>

namespace tauloop::cli {

/// The `tauloop` command. Returns its exit status: 0 for success, 1 for a run-time failure, 2 for
/// bad usage or input, 130 when interrupted.
int run(int argc, const char* const* argv, const Extensions& extensions = {});

}  // namespace tauloop::cli
