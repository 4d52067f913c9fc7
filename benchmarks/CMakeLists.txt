include(${PROJECT_SOURCE_DIR}/cmake/llama_cpp.cmake)

if(TAULOOP_HAS_CUDA AND TAULOOP_TESTS)
  add_subdirectory(gpu)
endif()

if(TAULOOP_PYTHON)
  add_library(native_calls MODULE peers/native_calls.cpp)
  tauloop_settings(native_calls)
  target_link_libraries(native_calls PRIVATE tauloop::configs)
endif()

if(TAULOOP_CONFIGS)
  add_executable(step_cost loops/step_cost.cpp)
  tauloop_settings(step_cost)
  target_include_directories(step_cost PRIVATE .)
  target_link_libraries(step_cost PRIVATE tauloop::configs fmt::fmt)
endif()

if(TARGET llama_cpp)
  find_package(benchmark REQUIRED)
  add_executable(sampler_bench cpu/floor.cpp cpu/main.cpp)
  tauloop_settings(sampler_bench)
  tauloop_use_highway(sampler_bench cpu/floor.cpp)
  target_include_directories(sampler_bench PRIVATE . ${PROJECT_SOURCE_DIR}/core/src
    ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(sampler_bench PRIVATE
    tauloop::experiments tauloop_internal benchmark::benchmark llama_cpp)
endif()
