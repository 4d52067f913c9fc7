# The command and the packages are tested from outside, with pytest. scripts/test makes the Python
# that this needs.
set(Python_EXECUTABLE python3 CACHE STRING "A Python with tests/requirements.txt installed")

# ThreadSanitizer cannot see llama-server's own atomics. So in that program, whose name is %b, it
# checks only the plug-in's code, and not the calls into the C library.
set(tsan_options halt_on_error=1:include_if_exists=${CMAKE_CURRENT_SOURCE_DIR}/serve/%b.tsan)

set(patterns cli/test_*.py serve/test_*.py)
if(TAULOOP_PYTHON)
  list(APPEND patterns package/test_*.py python/test_*.py)
endif()
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
foreach(file ${files})
  string(REGEX REPLACE "/(.*)\\.py" ".\\1" name ${file})
  cmake_path(GET file PARENT_PATH label)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 1200 COST 10 SKIP_RETURN_CODE 77 ENVIRONMENT
    "TAULOOP=$<TARGET_FILE:tauloop>;TAULOOP_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;LLAMA_CPP_DIR=${LLAMA_CPP_DIR};TSAN_OPTIONS=${tsan_options}")
  if(name MATCHES "gpt2|smol")
    set_tests_properties(${name} PROPERTIES LABELS real-model PROCESSORS 2)
  endif()
endforeach()
