# A project of its own: cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=<where tauloop is>
cmake_minimum_required(VERSION 3.22)
project(tauloop_examples LANGUAGES C CXX)

find_package(tauloop REQUIRED COMPONENTS configs c)
enable_testing()

function(example source library)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

example(loop.cpp tauloop::configs)
example(batch_server.cpp tauloop::configs)
example(own_stage.cpp tauloop::configs)
example(samplers_only.cpp "tauloop::filters;tauloop::controllers")
example(c_api.c tauloop::c)
set_target_properties(c_api PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_api PRIVATE -Wall -Wextra -pedantic-errors)

find_package(llama QUIET)
if(llama_FOUND)
  add_executable(llama_cpp llama_cpp.cpp)
  target_link_libraries(llama_cpp PRIVATE tauloop::llama_cpp llama)
endif()
