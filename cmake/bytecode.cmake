# Compiles the Python package ahead. Where Python may not keep its bytecode, as in a read-only tree
# or under PYTHONDONTWRITEBYTECODE, each trace would otherwise take twice as long to start.
if(TRNTUNE_BUILD_PYTHON)
  file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/trntune/*.py)
  add_custom_command(
    OUTPUT bytecode.stamp
    COMMAND ${TRNTUNE_BUILD_PYTHON} -m compileall -qq ${PROJECT_SOURCE_DIR}/python/trntune
            || ${CMAKE_COMMAND} -E true
    COMMAND ${CMAKE_COMMAND} -E touch bytecode.stamp
    DEPENDS ${python_sources}
    COMMENT "Compiling the Python package")
  add_custom_target(trntune_bytecode DEPENDS bytecode.stamp)
  add_dependencies(trntune trntune_bytecode)
  install(CODE "execute_process(COMMAND \"${TRNTUNE_BUILD_PYTHON}\" -m compileall -qq
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/trntune/python\")")
endif()
