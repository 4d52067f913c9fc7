if(TAULOOP_BUNDLE)
  add_subdirectory(${TAULOOP_BUNDLE}/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

string(FIND "${CMAKE_CXX_FLAGS_RELEASE}" "-fsanitize" sanitizer_flag)
set(sanitized $<NOT:$<EQUAL:${sanitizer_flag},-1>>)

add_library(test_support STATIC support/examples.cpp support/reference.cpp)
tauloop_settings(test_support)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TAULOOP_SANITIZED=${sanitized})
target_compile_options(test_support PUBLIC -Wno-missing-field-initializers)
target_link_libraries(test_support PUBLIC tauloop::filters tauloop::controllers GTest::gmock GTest::gtest)

# tauloop_test(NAME LABEL label SOURCES ... LIBRARIES ...)
function(tauloop_test name)
  cmake_parse_arguments(arg "" LABEL "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  tauloop_settings(${name})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main ${arg_LIBRARIES})
  gtest_discover_tests(${name} TEST_PREFIX ${arg_LABEL}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${arg_LABEL} TIMEOUT 900)
endfunction()

# One suite for every back end.
add_library(batch_suite OBJECT batch/agreement_test.cpp batch/cases_test.cpp batch/serving_test.cpp)
tauloop_settings(batch_suite)
target_link_libraries(batch_suite PUBLIC test_support)
tauloop_test(batch_test LABEL batch SOURCES batch/cpu_device.cpp LIBRARIES batch_suite)

if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=thread")
  tauloop_test(core_test LABEL core
    SOURCES core/numerics_test.cpp core/reference_test.cpp core/sampler_test.cpp core/state_test.cpp
    LIBRARIES tauloop_internal)
  tauloop_use_highway(core_test)
endif()
if(sanitizer_flag EQUAL -1)
  tauloop_test(allocation_test LABEL core SOURCES core/allocation_test.cpp)
endif()
if(TAULOOP_HAS_CUDA)
  add_subdirectory(gpu)
endif()
if(TAULOOP_CONFIGS)
  include(docs_test.cmake)
  tauloop_test(config_test LABEL configs SOURCES configs/config_test.cpp configs/examples_test.cpp
    LIBRARIES tauloop::configs)
  target_include_directories(config_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
if(TAULOOP_COMMAND)
  tauloop_test(experiments_test LABEL experiments SOURCES experiments/metrics_test.cpp
    LIBRARIES tauloop::experiments)
  target_include_directories(experiments_test PRIVATE ../experiments/src)
  include(pytest.cmake)
  include(${PROJECT_SOURCE_DIR}/cmake/llama_cpp.cmake)
  if(TARGET llama_cpp)
    tauloop_test(llama_cpp_test LABEL llama-cpp SOURCES llama_cpp/adapter_test.cpp llama_cpp/differential_test.cpp
      LIBRARIES tauloop::llama_cpp tauloop::experiments llama_cpp)
  endif()
endif()
