# The files that let find_package and pkg-config find an installed tauloop, wherever it is moved.
include(CMakePackageConfigHelpers)

configure_package_config_file(cmake/tauloopConfig.cmake.in tauloopConfig.cmake
  INSTALL_DESTINATION ${tauloop_package_dir})
write_basic_package_version_file(tauloopConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tauloopConfig.cmake ${PROJECT_BINARY_DIR}/tauloopConfigVersion.cmake
  DESTINATION ${tauloop_package_dir})

function(tauloop_pkg_config name description requires libraries)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_headers ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@to_headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Requires: @requires@
Cflags: -I${includedir}
Libs: -L${libdir} @libraries@
]])
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

tauloop_pkg_config(tauloop-samplers "tauloop's samplers, stages and controllers (C++20)" libhwy
  "-ltauloop_controllers -ltauloop_filters -ltauloop_loops -ltauloop_core -pthread")
if(TAULOOP_CONFIGS)
  tauloop_pkg_config(tauloop "tauloop's samplers, with the YAML loader (C++20)"
    "tauloop-samplers yaml-cpp fmt" -ltauloop_configs)
  tauloop_pkg_config(tauloop-c "tauloop's C library" "" -ltauloop)
endif()
