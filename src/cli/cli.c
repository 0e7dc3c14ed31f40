/* Small services for the commands. */
#include "cli/cli.h"

#include <stdarg.h>

bool cli_fail(trn_error *error, trn_status status, const char *format, ...) {
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

const char *cli_option(const cli_call *call, const char *name) {
    return trn_options_get(call->options, name, 0);
}

bool cli_guess_trip_count(const cli_call *call, trn_error *error) {
    return cli_option(call, "trip-count") ||
           trn_options_set(call->options, "trip-count", "1", error);
}

const char *cli_output_folder(const cli_call *call, trn_error *error) {
    const char *folder = cli_option(call, "output");
    if (!folder)
        cli_fail(error, TRN_BAD_USAGE, "name the output folder with -o DIR");
    return folder;
}

bool cli_print_result(cli_call *call, const char *result_json, void (*print)(const json_t *result),
                      trn_error *error) {
    call->has_printed = true;
    if (call->json) {
        puts(result_json);
        return true;
    }
    json_t *result = json_loads(result_json, 0, NULL);
    if (!result)
        return cli_fail(error, TRN_FAILED, "out of memory");
    print(result);
    json_decref(result);
    return true;
}
