/* Where the library's messages go: warnings and progress to stderr, and a log file. */
#ifndef TRNTUNE_CLI_LOG_H
#define TRNTUNE_CLI_LOG_H

#include "cli/cli.h"

/* Sets `call->log` and hooks it into `call->options`. */
bool cli_log_open(cli_call *call, trn_error *error);

/* Before a result is printed, as a terminal shows both on one line. */
void cli_end_progress(const cli_call *call);

void cli_warn(const cli_call *call, const char *message);

/* Prints `failure`, if there is one, as the last message. */
void cli_log_close(cli_log *log, const trn_error *failure);

/* Also takes the messages of calls that are given these options. */
void cli_log_from(const cli_call *call, trn_options *options);

#endif
