# The plug-in is preloaded into llama-server, which takes Linux's dynamic loader.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  tauloop_library(server src/not_linux.cpp)
  target_link_libraries(tauloop_server PUBLIC tauloop::configs tauloop_configs_internal)
  return()
endif()

tauloop_library(server
  src/access.cpp src/completion.cpp src/conversation.cpp src/descriptor.cpp src/dialect.cpp
  src/draft.cpp src/events.cpp src/figures.cpp src/generation.cpp src/http.cpp src/inspector.cpp
  src/installation.cpp src/llama_server.cpp src/message.cpp src/outbox.cpp src/proxy.cpp
  src/reply.cpp src/serve.cpp src/settings.cpp)
# Beast is slow to compile, so its one user is not rebuilt with the rest.
set_source_files_properties(src/http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(report_assets ${PROJECT_SOURCE_DIR}/experiments/src/report/assets)
tauloop_embed(tauloop_server inspector_assets ${report_assets}/page.css ${report_assets}/reader.js
  ${CMAKE_CURRENT_SOURCE_DIR}/src/assets/inspect.html ${CMAKE_CURRENT_SOURCE_DIR}/src/assets/inspect.js)
target_include_directories(tauloop_server PRIVATE plugin)
target_link_libraries(tauloop_server
  PUBLIC tauloop::configs tauloop_configs_internal
  PRIVATE tauloop::models Boost::headers OpenSSL::Crypto ${CMAKE_DL_LIBS})

# Where the installed command finds the plug-in. Only one small file depends on the install layout.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(src/installation.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS TAULOOP_PLUGIN_FOLDER="${to_libraries}/tauloop")

add_library(tauloop_plugin MODULE
  plugin/hooks.cpp plugin/model_vocabulary.cpp plugin/open_request.cpp plugin/pooled_sampler.cpp
  plugin/prefill.cpp plugin/request_sampler.cpp plugin/thinking.cpp)
tauloop_strict_settings(tauloop_plugin)
target_link_libraries(tauloop_plugin
  PRIVATE tauloop::llama_cpp tauloop_configs_internal tauloop_loops_internal ${CMAKE_DL_LIBS})
target_link_options(tauloop_plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
set_target_properties(tauloop_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(tauloop_server tauloop_plugin)
if(TAULOOP_INSTALL)
  install(TARGETS tauloop_plugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tauloop)
endif()
