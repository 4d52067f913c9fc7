# Only the reader of .npy files is taken from the experiments, so that the programs that travel to a
# GPU do not need libcurl and the rest.
add_library(gpu_cases STATIC cases.cpp ${PROJECT_SOURCE_DIR}/experiments/src/npy.cpp
  ${PROJECT_SOURCE_DIR}/tests/gpu/cuda_device.cpp)
tauloop_settings(gpu_cases)
target_include_directories(gpu_cases PUBLIC .. PRIVATE ${PROJECT_SOURCE_DIR}/experiments/include)
target_link_libraries(gpu_cases PUBLIC test_support cuda_headers tauloop::configs fmt::fmt
  PRIVATE tauloop_configs_internal tauloop::io)

add_library(gpu_bench_main OBJECT main.cpp)
tauloop_settings(gpu_bench_main)
target_link_libraries(gpu_bench_main PUBLIC gpu_cases)

add_library(gpu_peers OBJECT EXCLUDE_FROM_ALL peers.cu)
tauloop_cuda_settings(gpu_peers)
target_include_directories(gpu_peers PRIVATE ..)

add_executable(gpu_bench EXCLUDE_FROM_ALL $<TARGET_OBJECTS:gpu_peers>)
target_link_libraries(gpu_bench PRIVATE gpu_bench_main tauloop::gpu)

add_executable(gpu_emulated_bench no_peers.cpp)
target_link_libraries(gpu_emulated_bench PRIVATE gpu_bench_main cuda_emulator)

add_executable(gpu_counts counts.cpp)
tauloop_settings(gpu_counts)
target_link_libraries(gpu_counts PRIVATE gpu_cases cuda_emulator)
