file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
tauloop_library(controllers ${sources})
target_link_libraries(tauloop_controllers PUBLIC tauloop::core PRIVATE $<BUILD_INTERFACE:tauloop_internal>)

# Its one loop is over the whole row, and -O2 leaves that scalar.
set_source_files_properties(src/adaptive_p.cpp PROPERTIES COMPILE_OPTIONS -O3)
tauloop_install(controllers)
