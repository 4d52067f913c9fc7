#include "time_left.hpp"

#include <gtest/gtest.h>

namespace tauloop {
namespace {

TEST(TimeLeft, IsNotThrownByASlowStart) {
  // Loading and the prompts take 30 s, the first step 3 s, and each of the other 9,999 takes 0.3 s.
  cli::TimeLeft left;
  EXPECT_FALSE(left.seconds(30, 0, 10'000));
  int told = 0;
  for (int done = 1; done < 10'000; ++done) {
    const double truth = 0.3 * (10'000 - done);
    if (const auto seconds = left.seconds(33 + 0.3 * done, done, 10'000)) {
      EXPECT_NEAR(*seconds, truth, 0.01 * truth);
      ++told;
    }
  }
  EXPECT_GT(told, 9'700);
}

}  // namespace
}  // namespace tauloop
