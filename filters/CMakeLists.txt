file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
tauloop_library(filters ${sources})
target_link_libraries(tauloop_filters PUBLIC tauloop::core)

# The laws that the CUDA back end shares, and users do not get.
add_library(tauloop_filter_laws INTERFACE)
target_include_directories(tauloop_filter_laws INTERFACE internal)
target_link_libraries(tauloop_filter_laws INTERFACE tauloop_internal)
target_link_libraries(tauloop_filters PRIVATE $<BUILD_INTERFACE:tauloop_filter_laws>)

# So that its loop over a whole row is vectorised. Neither flag changes a result.
set_source_files_properties(src/penalties.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

tauloop_install(filters)
