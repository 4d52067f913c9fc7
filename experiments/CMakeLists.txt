tauloop_library(experiments
  src/batch_generation.cpp src/extensions.cpp src/file_lock.cpp src/generation.cpp
  src/language_model.cpp src/metrics.cpp src/npy.cpp
  src/measures.cpp src/scoring.cpp src/statistics.cpp src/text.cpp src/trace.cpp src/traps.cpp
  src/report/figures.cpp src/report/findings.cpp src/report/markup.cpp src/report/page.cpp
  src/report/plot.cpp src/report/rating_sheet.cpp src/report/ratings.cpp
  src/report/repetition_figure.cpp src/report/report.cpp src/report/results.cpp src/report/tables.cpp
  src/study/assignment.cpp src/study/folder.cpp src/study/judging.cpp src/study/keys.cpp src/study/manifest.cpp
  src/study/matching.cpp src/study/own_sampler.cpp src/study/prompts.cpp src/study/runner.cpp
  src/study/search.cpp src/study/study.cpp src/study/timing.cpp src/study/variant.cpp
  src/model/gpt2.cpp src/model/gpt2_weights.cpp src/model/http.cpp src/model/linear.cpp
  src/model/model_files.cpp src/model/safetensors.cpp src/model/tokenizer.cpp
  src/model/tokenizer_tables.cpp)
file(GLOB assets CONFIGURE_DEPENDS src/report/assets/*)
tauloop_embed(tauloop_experiments assets ${assets})
tauloop_use_highway(tauloop_experiments src/model/linear.cpp)
target_compile_definitions(tauloop_experiments PUBLIC TAULOOP_VERSION="${PROJECT_VERSION}")
target_include_directories(tauloop_experiments SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(tauloop_experiments
  PUBLIC tauloop::configs tauloop_configs_internal
  PRIVATE tauloop_internal CURL::libcurl Eigen3::Eigen PkgConfig::pcre2 PkgConfig::xxhash)
