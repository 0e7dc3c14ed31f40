/* Runs a user's Python function on arrays, with a kernel's other arguments. */
#ifndef TRNTUNE_KERNEL_REFERENCE_H
#define TRNTUNE_KERNEL_REFERENCE_H

#include "kernel/settings.h"

typedef struct kernel_reference {
    const char *function; /* "FILE.py::FUNCTION" */
    const char *kernel;   /* the same; NULL if the arrays are all the arguments */
    const kernel_settings *settings;
} kernel_reference;

/* `folder` is as for a trn_reference_fn. */
bool kernel_reference_run(const kernel_reference *call, const char *folder, trn_error *error);

#endif
