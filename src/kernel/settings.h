/* The options that say how a kernel is called, and what they are read into. */
#ifndef TRNTUNE_KERNEL_SETTINGS_H
#define TRNTUNE_KERNEL_SETTINGS_H

#include "base/options.h"
#include "base/words.h"

/* The values are Python's to parse, and so stay text. A copy made by `=` borrows the lists. */
typedef struct kernel_settings {
    words arguments;
    words parameters;         /* NAME=VALUE */
    words offered_parameters; /* the same, but a kernel that does not take one goes without */
    words grid;               /* at most one */
    words watched_lines;      /* [FILE:]LINE, whose tiles a run saves */
    words bodies;             /* of the kernels that a graph calls: [NAME=]FILE.py::FUNCTION */
    bool has_trip_count, disables_dge;
    int64_t trip_count;

    /* No option sets these. */
    const char *observations_file; /* what the branches of run-time loops found (trn_retrace_fn) */
    const char *imports_digest_file; /* for the tracer to sum up the modules that it imported */
} kernel_settings;

extern const option_spec kernel_options[];

/* Free the result of either also after a failure. */
bool kernel_settings_read(kernel_settings *settings, const trn_options *options, trn_error *error);
bool kernel_settings_copy(const kernel_settings *from, kernel_settings *copy, trn_error *error);
void kernel_settings_free(kernel_settings *settings);

/* That of the NAME of one of `bodies`; 0 if it has none. */
size_t kernel_name_length(const char *body);

/* Appends them as the tracer's process takes them. */
void kernel_settings_write(const kernel_settings *settings, words *command);

#endif
