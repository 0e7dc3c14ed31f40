# The language, warnings and instrumentation for every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
# Fused multiply-adds would make predictions and computed values differ between machines.
add_compile_options(-std=c17 -Wall -Wextra -Wshadow -Wstrict-prototypes -ffp-contract=off)
# A table's row may leave its last fields zero. GCC allows that; Clang needs telling.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)
if(TRNTUNE_WERROR)
  add_compile_options(-Werror)
endif()

if(TRNTUNE_SANITIZE OR TRNTUNE_FUZZ)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(TRNTUNE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
