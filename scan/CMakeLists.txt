tauloop_library(scan src/fields.cpp src/formats.cpp src/replies.cpp src/scan.cpp)
target_link_libraries(tauloop_scan PUBLIC tauloop::lists tauloop::loops)
