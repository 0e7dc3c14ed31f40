# The libraries that trntune links, and the Python that traces kernels.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
set(trntune_packages jansson yajl sqlite3 zlib icu-i18n icu-uc libprotobuf-c)
pkg_check_modules(packages REQUIRED IMPORTED_TARGET ${trntune_packages})

add_library(trntune_dependencies INTERFACE)
target_link_libraries(trntune_dependencies INTERFACE PkgConfig::packages Threads::Threads m
                      ${CMAKE_DL_LIBS})

# Sets `result` to the first python3 on the PATH that can import all of `modules`.
function(trntune_find_python result modules)
  string(REPLACE ":" ";" folders "$ENV{PATH}:/usr/bin")
  foreach(folder ${folders})
    if(EXISTS "${folder}/python3")
      execute_process(COMMAND "${folder}/python3" -c "import ${modules}" RESULT_VARIABLE failed
                      OUTPUT_QUIET ERROR_QUIET)
      if(NOT failed)
        set(${result} "${folder}/python3" CACHE FILEPATH "A Python with ${modules}" FORCE)
        return()
      endif()
    endif()
  endforeach()
endfunction()

if(NOT TRNTUNE_BUILD_PYTHON)
  trntune_find_python(TRNTUNE_BUILD_PYTHON numpy)
endif()
if(NOT TRNTUNE_BUILD_PYTHON)
  message(STATUS "No Python with NumPy: kernels will need an active environment or TRNTUNE_PYTHON")
endif()
set_property(SOURCE src/kernel/python.c APPEND PROPERTY COMPILE_DEFINITIONS
             TRNTUNE_BUILD_PYTHON="${TRNTUNE_BUILD_PYTHON}")
