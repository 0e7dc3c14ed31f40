#include "kernel/child.h"

#include "base/input.h"
#include "base/process.h"
#include "kernel/python.h"

/* How the child ends when it has left a message in place of an answer. */
enum { TRACER_FAILED = 3, TRACER_BAD_USAGE = 4 };

static bool explain_failure(const process_result *result, const char *python, const char *answer,
                            trn_error *error) {
    buffer text = {0};
    bool usage = result->code == TRACER_BAD_USAGE;
    if (result->end == PROCESS_EXITED && (usage || result->code == TRACER_FAILED) &&
        input_read_file(answer, &text, NULL)) {
        error_format(error, usage ? TRN_BAD_USAGE : TRN_FAILED, "%s", buffer_text(&text));
    } else {
        process_describe(result, &text);
        error_format(error, TRN_FAILED,
                     "the tracer failed under %s (%s); TRNTUNE_PYTHON chooses the interpreter",
                     python, buffer_text(&text));
    }
    buffer_free(&text);
    return false;
}

static bool run(const words *arguments, process_spec spec, trn_error *error) {
    path_buffer python, script;
    if (!kernel_find_python(&python, error) || !kernel_find_tracer(&script, error))
        return false;
    if (arguments->failed)
        return error_no_memory(error);
    words command = {0};
    words_add_all(&command, (const char *[]){python.text, script.text, NULL});
    words_add_all(&command, arguments->items);

    spec.argv = command.items;
    spec.err = PROCESS_INHERIT;
    spec.foreground = true;
    process_result result = {0};
    bool ok = (!command.failed || error_no_memory(error)) && process_run(&spec, &result, error) &&
              (process_succeeded(&result) ||
               explain_failure(&result, python.text, arguments->items[1], error));
    process_result_free(&result);
    words_free(&command);
    return ok;
}

/* A kernel may print, and our stdout is for results. */
bool kernel_child_run(const words *arguments, trn_error *error) {
    return run(arguments, (process_spec){.out = PROCESS_TO_STDERR}, error);
}

bool kernel_child_run_on_our_streams(const words *arguments, trn_error *error) {
    return run(arguments, (process_spec){.out = PROCESS_INHERIT, .inherits_input = true}, error);
}
