file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
tauloop_library(filters ${sources})
target_link_libraries(tauloop_filters PUBLIC tauloop::core)
tauloop_install(filters)
