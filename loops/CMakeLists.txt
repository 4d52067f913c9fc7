tauloop_library(loops src/detector.cpp src/loop_detector.cpp src/pieces.cpp src/prompt.cpp src/repeats.cpp)
target_link_libraries(tauloop_loops PUBLIC tauloop::core)
# It runs for every byte of a scan, and is about a sixth quicker so.
target_compile_options(tauloop_loops PRIVATE -O3)

# What the loop guard needs beyond LoopDetector, and users do not get.
add_library(tauloop_loops_internal INTERFACE)
target_include_directories(tauloop_loops_internal INTERFACE internal)
target_link_libraries(tauloop_loops PRIVATE $<BUILD_INTERFACE:tauloop_loops_internal>)

tauloop_install(loops)
