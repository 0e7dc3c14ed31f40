/* What the commands share. Each command is one file that defines a cli_command; main.c lists
 * them. The command line uses only the public API. */
#ifndef TRNTUNE_CLI_CLI_H
#define TRNTUNE_CLI_CLI_H

#include "cli/text.h"
#include "trntune/trntune.h"

#include <jansson.h>
#include <stdio.h>

typedef struct cli_log cli_log;

/* A parsed command line. */
typedef struct cli_call {
    char **argv; /* as given, ending with NULL */
    trn_options *options;
    const char **operands;
    int operand_count;
    char **trailing; /* what follows "--", ending with NULL; or NULL */
    bool json;
    bool help;
    bool vendor_style; /* it has flags that only neuronx-cc acts on */
    bool answered_no;  /* the command worked, and its status is 1 all the same */
    bool has_printed;  /* its result, so --json adds no second object if it then fails */
    cli_log *log;
} cli_call;

typedef struct cli_command {
    const char *name;
    const char *usage;   /* "INPUT -o DIR"; one line for each form */
    const char *summary; /* one line */
    int least_operands, most_operands;
    const char *const *written; /* files in -o DIR that could be given as an input; may be NULL */
    bool takes_trailing;        /* "-- CMD ARG..." */
    bool takes_vendor_flags;    /* those of neuronx-cc, which it warns of and ignores */
    /* On failure main prints the error, and exits with its status. */
    bool (*run)(cli_call *call, trn_error *error);
} cli_command;

extern const cli_command cli_sim_command, cli_compile_command, cli_run_command, cli_check_command,
    cli_tune_command, cli_score_command, cli_diff_command, cli_fit_command, cli_report_command;

/* Ends with NULL. */
extern const cli_command *const cli_commands[];

/* Fills `error` and returns false. */
__attribute__((format(printf, 3, 4))) bool cli_fail(trn_error *error, trn_status status,
                                                    const char *format, ...);

/* The option's value, or NULL. */
const char *cli_option(const cli_call *call, const char *name);

/* The folder of -o; without one, a usage error and NULL. */
const char *cli_output_folder(const cli_call *call, trn_error *error);

/* Where inputs decide a kernel's run-time loops, --trip-count is only a first guess: supplies one.
 */
bool cli_guess_trip_count(const cli_call *call, trn_error *error);

/* Prints a command's result: as it is under --json, or else through `print`. */
bool cli_print_result(cli_call *call, const char *result_json, void (*print)(const json_t *result),
                      trn_error *error);

/* Sends the log so far, and all that follows, to --logfile or else FOLDER/log-neuron-cc.txt. Its
 * first line is the command. */
bool cli_log_to_file(cli_call *call, const char *folder, bool append, trn_error *error);

#endif
