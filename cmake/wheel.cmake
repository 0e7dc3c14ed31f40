# What the wheel holds beside the Python sources: the library, the command and the examples, in the package.
# A wheel cannot hold symbolic links, so the library has no version in its name.
set_property(TARGET trntune_shared PROPERTY VERSION)
set_property(TARGET trntune_shared PROPERTY SOVERSION)
install(TARGETS trntune_shared LIBRARY DESTINATION trntune)
install(TARGETS trntune RUNTIME DESTINATION trntune/bin)
install(DIRECTORY examples DESTINATION trntune/share PATTERN __pycache__ EXCLUDE)
