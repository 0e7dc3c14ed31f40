# What `cmake --install` holds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# An archive has no symbol visibility, so the static library is one object whose internal symbols
# are made local. They then cannot clash with a user's.
set(whole_object ${PROJECT_BINARY_DIR}/trntune_whole.o)
add_custom_command(
  OUTPUT ${whole_object}
  COMMAND ${CMAKE_LINKER} -r -o ${whole_object} --whole-archive $<TARGET_FILE:trntune_internal>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=trn_* ${whole_object}
  DEPENDS trntune_internal
  VERBATIM)
add_library(trntune_static STATIC ${whole_object})
set_target_properties(trntune_static PROPERTIES OUTPUT_NAME trntune LINKER_LANGUAGE C
                      EXPORT_NAME static)
target_link_libraries(trntune_static INTERFACE ${packages_LIBRARIES} pthread m ${CMAKE_DL_LIBS})
set_target_properties(trntune_shared PROPERTIES EXPORT_NAME trntune)

install(TARGETS trntune)
install(TARGETS trntune_shared trntune_static EXPORT trntune
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/trntune TYPE INCLUDE)
install(DIRECTORY python/trntune DESTINATION ${CMAKE_INSTALL_DATADIR}/trntune/python
        PATTERN __pycache__ EXCLUDE)
include(cmake/bytecode.cmake)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/trntune
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

# The command writes its own man page and completion, from its option tables.
set(man_page ${PROJECT_BINARY_DIR}/trntune.1)
set(completion ${PROJECT_BINARY_DIR}/trntune.bash)
install(CODE "
  execute_process(COMMAND \"$<TARGET_FILE:trntune>\" --man-page OUTPUT_FILE \"${man_page}\"
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND \"$<TARGET_FILE:trntune>\" --completion OUTPUT_FILE \"${completion}\"
                  COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME trntune)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/trntune)
write_basic_package_version_file(trntune-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT trntune NAMESPACE trntune:: FILE trntune-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/trntune-config-version.cmake DESTINATION ${package_folder})

# The .pc file finds the prefix from its own place, so that an installed tree can move.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN packages_LIBRARIES " -l" private_libraries)
configure_file(cmake/trntune.pc.in trntune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/trntune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(cmake/debian.cmake)
