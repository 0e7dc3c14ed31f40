# GCC vectorises loops of unknown length only from -O3, and those with a choice or a square root only
# if it need not keep errno and the exception flags.
set_property(SOURCE src/base/gemm.c src/bir/element.c src/bir/interpret/activation.c
                    src/bir/interpret/arithmetic.c src/bir/interpret/elementwise.c
                    src/bir/interpret/matmul.c src/bir/interpret/movement.c
             APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> -fno-math-errno
                                             -fno-trapping-math)
