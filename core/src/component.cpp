#include <tauloop/core/component.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/parameter.hpp>

namespace tauloop {

/// A user's stage may say that it needs a vocabulary only by failing `check`. No id is beyond the
/// largest vocabulary, so with that size only a token's text can make it fail.
bool Component::needs_vocabulary() const {
  try {
    check(max_vocab_size);
    return false;
  } catch (const InputError&) {
    return true;
  }
}

double Component::keep_setting(const internal::Parameter& parameter, double value) {
  settings_.push_back(parameter.checked(value));
  return value;
}

}  // namespace tauloop
