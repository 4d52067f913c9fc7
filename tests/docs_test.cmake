# Gathers the C++ blocks of each of these pages into PAGE_examples.inc, which is the body of a test
# in configs/examples_test.cpp. So the manual's C++ is compiled and run.
foreach(name embedding recipes)
  set(page ${PROJECT_SOURCE_DIR}/docs/${name}.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(code "")
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name}_examples.inc CONTENT "@code@" @ONLY)
endforeach()
