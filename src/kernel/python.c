#include "kernel/python.h"

#include "base/process.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef TRNTUNE_BUILD_PYTHON
#define TRNTUNE_BUILD_PYTHON ""
#endif

bool kernel_find_python(path_buffer *python, trn_error *error) {
    const char *chosen = getenv("TRNTUNE_PYTHON");
    if (chosen && *chosen)
        return process_find_program(python, chosen, error) || error_prefix(error, "TRNTUNE_PYTHON");

    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    for (size_t i = 0; i < sizeof environments / sizeof *environments; i++) {
        const char *prefix = getenv(environments[i]);
        if (prefix && *prefix && path_join(python, prefix, "bin/python", NULL) &&
            access(python->text, X_OK) == 0)
            return true;
    }
    if (access(TRNTUNE_BUILD_PYTHON, X_OK) == 0)
        return path_format(python, error, "%s", TRNTUNE_BUILD_PYTHON);
    return process_find_program(python, "python3", error) ||
           error_prefix(error, "tracing a kernel needs Python 3.10 or later; set TRNTUNE_PYTHON");
}

/* Where the Python package may lie, from the folder of the command or the library. */
static const char *const packages[] = {
    ".",                                  /* a wheel's library */
    "..",                                 /* a wheel's command */
    "../share/trntune/python/trntune",    /* from bin/ or lib/ */
    "../../share/trntune/python/trntune", /* from lib/<triplet>/ */
    "../python/trntune",                  /* a build tree */
};

static bool find_tracer_near(path_buffer *script, const char *binary) {
    int folder_size = (int)(path_name(binary) - binary);
    for (size_t i = 0; folder_size > 0 && i < sizeof packages / sizeof *packages; i++) {
        if (path_format(script, NULL, "%.*s%s/tracer/start.py", folder_size, binary, packages[i]) &&
            path_exists(script->text))
            return true;
    }
    return false;
}

bool kernel_find_tracer(path_buffer *script, trn_error *error) {
    Dl_info library;
    path_buffer own;
    if (process_own_program(&own, NULL) && find_tracer_near(script, own.text))
        return true;
    if (dladdr(packages, &library) && library.dli_fname &&
        strstr(path_name(library.dli_fname), ".so") && realpath(library.dli_fname, own.text) &&
        find_tracer_near(script, own.text))
        return true;
    if (path_join(script, TRNTUNE_SOURCE_PACKAGE, "tracer/start.py", NULL) &&
        path_exists(script->text))
        return true;
    return error_set(error, "trntune's Python package, which traces kernels, is not installed");
}
