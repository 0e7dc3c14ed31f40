/* What a command that fails prints under --json. */
#ifndef TRNTUNE_CLI_FAILURE_H
#define TRNTUNE_CLI_FAILURE_H

#include "trntune/error.h"

/* Prints {"error": {"message", "where"}} if `argv` has --json, even where it does not parse. */
void cli_print_failure(char **argv, const trn_error *error);

#endif
