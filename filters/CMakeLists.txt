file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
tauloop_library(filters ${sources})
target_link_libraries(tauloop_filters PUBLIC tauloop::core)

# So that its loop over a whole row is vectorised. Neither flag changes a result.
set_source_files_properties(src/penalties.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

tauloop_install(filters)
