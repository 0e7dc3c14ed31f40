/* The trntune command: finds the subcommand, parses its arguments, runs it, and reports. */
#include "base/suggest.h"
#include "cli/arguments.h"
#include "cli/failure.h"
#include "cli/help.h"
#include "cli/log.h"
#include "cli/mistakes.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const cli_command *find_command(const char *name, trn_error *error) {
    suggestion nearest = {.typed = name};
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggest_consider(&nearest, (*command)->name);
        if (strncasecmp(name, (*command)->name, strlen((*command)->name)) == 0)
            nearest.best = (*command)->name; /* "simulate" */
    }
    const char *hint = suggest_hint(&nearest, "");
    cli_fail(error, TRN_BAD_USAGE, "unknown command '%s'%s", name,
             *hint ? hint : "; see trntune --help");
    return NULL;
}

/* Answers the words that name no command. */
static bool print_about(char **words) {
    bool help = strcmp(words[0], "help") == 0 && !words[1];
    if (help || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0)
        cli_print_overview(stdout);
    else if (strcmp(words[0], "--version") == 0)
        printf("trntune %s\n", trn_version());
    else if (strcmp(words[0], "--man-page") == 0)
        cli_print_man_page();
    else if (strcmp(words[0], "--completion") == 0)
        cli_print_completion();
    else
        return false;
    return true;
}

static bool dispatch(cli_call *call, trn_error *error) {
    char **words = call->argv + 1;
    if (print_about(words))
        return true;
    call->help = strcmp(words[0], "help") == 0;
    const cli_command *command = find_command(words[call->help], error);
    if (!command)
        return false;
    if (!call->operands || !(call->options = trn_options_new()))
        return cli_fail(error, TRN_FAILED, "out of memory");
    if (!cli_log_open(call, error) || !cli_parse(command, words + 1, call, error))
        return false;
    if (!call->help)
        return cli_check_call(command, call, error) && command->run(call, error);
    cli_print_help(command);
    return true;
}

static void ignore_signal(int number) {
    (void)number;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        cli_print_overview(stderr);
        return TRN_BAD_USAGE;
    }
    /* A limit on file size becomes a write error. Unlike SIG_IGN, children do not inherit this. */
    signal(SIGXFSZ, ignore_signal);
    cli_call call = {.argv = argv, .operands = calloc((size_t)argc, sizeof *call.operands)};
    trn_error error = {TRN_FAILED, ""};
    bool ok = dispatch(&call, &error);
    if (!ok && !call.has_printed)
        cli_print_failure(argv, &error);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = cli_fail(&error, TRN_FAILED, "cannot write to stdout: %s", strerror(errno));
    cli_log_close(call.log, ok ? NULL : &error);
    trn_options_free(call.options);
    free(call.operands);
    return ok ? call.answered_no : error.status == TRN_BAD_USAGE ? TRN_BAD_USAGE : TRN_FAILED;
}
