tauloop_library(lists
  src/input.cpp src/json.cpp src/json_cursor.cpp src/json_layout.cpp src/list_file.cpp src/rows.cpp
  src/tables.cpp)
target_include_directories(tauloop_lists SYSTEM PRIVATE ${LIBCSV_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})
target_link_libraries(tauloop_lists
  PUBLIC tauloop::configs tauloop_configs_internal
  PRIVATE ${LIBCSV_LIBRARY})
