/* Looks at a parsed command line as a whole. */
#include "cli/mistakes.h"

#include "base/path.h"
#include "cli/log.h"

#include <string.h>
#include <sys/stat.h>

static const char *const kernel_flags[] = {"arg", "param", "disable-dge", NULL};
static const char *const read_flags[] = {"design",   "config", "space", "table",
                                         "from-log", "shapes", NULL};
static const char *const written_flags[] = {"trace", "report", "csv", "logfile", NULL};

static void warn_of_kernel_flags(const cli_command *command, const cli_call *call) {
    if (cli_option(call, "kernel"))
        return;
    for (int i = 0; i < call->operand_count; i++) {
        if (strstr(call->operands[i], "::") || path_has_suffix(call->operands[i], ".py") ||
            command == &cli_score_command)
            return;
    }
    for (const char *const *flag = kernel_flags; call->operand_count && *flag; flag++) {
        if (!cli_option(call, *flag))
            continue;
        char message[100];
        snprintf(message, sizeof message, "ignoring --%s, which is for FILE.py::FUNCTION", *flag);
        cli_warn(call, message);
    }
}

static void warn_of_grid(const cli_call *call) {
    bool is_bir = call->operand_count == 1 && (path_has_suffix(call->operands[0], ".json") ||
                                               path_has_suffix(call->operands[0], ".json.gz"));
    if (is_bir && cli_option(call, "grid"))
        cli_warn(call, "ignoring --grid: a BIR program has its own cores");
}

static bool is_read(const cli_call *call, const char *path) {
    for (int i = 0; i < call->operand_count; i++) {
        if (path_refers_to(call->operands[i], path))
            return true;
    }
    for (const char *const *flag = read_flags; *flag; flag++) {
        if (cli_option(call, *flag) && path_refers_to(cli_option(call, *flag), path))
            return true;
    }
    return false;
}

static bool may_write(const cli_call *call, const char *path, const char *flag, trn_error *error) {
    struct stat file;
    return !path || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !is_read(call, path) ||
           cli_fail(error, TRN_BAD_USAGE, "%s is an input, and would be overwritten; change --%s",
                    path, flag);
}

bool cli_check_call(const cli_command *command, const cli_call *call, trn_error *error) {
    if (cli_option(call, "internal-autotune-subprocess"))
        return true; /* its parent has done this */
    warn_of_kernel_flags(command, call);
    warn_of_grid(call);
    bool ok = true;
    for (const char *const *flag = written_flags; ok && *flag; flag++)
        ok = may_write(call, cli_option(call, *flag), *flag, error);
    const char *folder = cli_option(call, "output");
    path_buffer path;
    for (const char *const *name = command->written; ok && folder && name && *name; name++)
        ok = path_join(&path, folder, *name, error) && may_write(call, path.text, "output", error);
    return ok;
}
