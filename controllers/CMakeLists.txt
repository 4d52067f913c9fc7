tauloop_library(controllers
  src/adaptive_p.cpp src/mirostat_v1.cpp src/mirostat_v2.cpp src/mu_controller.cpp src/thermostat.cpp)
target_link_libraries(tauloop_controllers PUBLIC tauloop::core)

# Its one loop is over the whole row, and -O2 leaves that scalar.
set_source_files_properties(src/adaptive_p.cpp PROPERTIES COMPILE_OPTIONS -O3)
tauloop_install(controllers)
