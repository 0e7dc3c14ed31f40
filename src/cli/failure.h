/* What a command that fails prints under --json. */
#ifndef TRNTUNE_CLI_FAILURE_H
#define TRNTUNE_CLI_FAILURE_H

#include "trntune/error.h"

#include <jansson.h>

/* {"message", "where"}, or NULL when memory runs out. */
json_t *cli_failure(char **argv, const trn_error *error);

/* Prints that as {"error": ...} if `argv` asks for JSON, even where it does not parse. */
void cli_print_failure(char **argv, const trn_error *error);

#endif
