tauloop_library(models
  src/backends.cpp src/generation.cpp src/language_model.cpp src/local_files.cpp
  src/prompt.cpp src/scoring.cpp src/stopping.cpp src/text.cpp src/trace.cpp src/transcript.cpp
  src/embedded/gpt2.cpp src/embedded/gpt2_weights.cpp src/embedded/linear.cpp
  src/embedded/safetensors.cpp src/embedded/tokenizer.cpp src/embedded/tokenizer_tables.cpp
  src/hub/checksum.cpp src/hub/http.cpp src/hub/model_files.cpp)
tauloop_use_highway(tauloop_models src/embedded/linear.cpp)
target_compile_definitions(tauloop_models PUBLIC TAULOOP_VERSION="${PROJECT_VERSION}")
target_include_directories(tauloop_models SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(tauloop_models
  PUBLIC tauloop::io
  PRIVATE tauloop_internal CURL::libcurl Eigen3::Eigen OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::xxhash)
