/* Finds a Python interpreter, and the script that starts the tracer. */
#ifndef TRNTUNE_KERNEL_PYTHON_H
#define TRNTUNE_KERNEL_PYTHON_H

#include "base/path.h"

bool kernel_find_python(path_buffer *python, trn_error *error);
bool kernel_find_tracer(path_buffer *script, trn_error *error);

#endif
