# Where a build outside the source tree finds the kernel tracer.
set_property(SOURCE src/kernel/python.c APPEND PROPERTY COMPILE_DEFINITIONS
             TRNTUNE_SOURCE_PACKAGE="${PROJECT_SOURCE_DIR}/python/trntune")
target_link_libraries(trntune_dependencies INTERFACE ${CMAKE_DL_LIBS})
