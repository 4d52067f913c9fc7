# Only a header, which is compiled against the user's own llama.h.
add_library(tauloop_llama_cpp INTERFACE)
add_library(tauloop::llama_cpp ALIAS tauloop_llama_cpp)
target_link_libraries(tauloop_llama_cpp INTERFACE tauloop::configs)
tauloop_headers(llama_cpp INTERFACE)
tauloop_install(llama_cpp)
