tauloop_library(filters
  src/dry.cpp src/dynamic_temperature.cpp src/epsilon_cutoff.cpp src/eta_cutoff.cpp
  src/logit_bias.cpp src/min_p.cpp src/penalties.cpp src/temperature.cpp src/token_name.cpp
  src/top_a.cpp src/top_k.cpp src/top_n_sigma.cpp src/top_p.cpp src/typical.cpp src/xtc.cpp)
target_link_libraries(tauloop_filters PUBLIC tauloop::core)
tauloop_install(filters)
