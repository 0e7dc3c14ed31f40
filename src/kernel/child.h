/* Runs the Python package's script as a child process. */
#ifndef TRNTUNE_KERNEL_CHILD_H
#define TRNTUNE_KERNEL_CHILD_H

#include "base/words.h"

/* `arguments` are the job, the file for its answer, and what that job takes. If it fails, that file
 * holds the message. */
bool kernel_child_run(const words *arguments, trn_error *error);

/* The same, for a job that reads our standard input and writes our standard output. */
bool kernel_child_run_on_our_streams(const words *arguments, trn_error *error);

#endif
