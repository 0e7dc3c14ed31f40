#include "cli/shapes.h"

#include "base/buffer.h"
#include "base/numeric.h"
#include "cli/failure.h"
#include "cli/log.h"
#include "cli/shape_list.h"

#include <string.h>

enum { CELL_WIDTH = 13 };

bool cli_has_shapes(const cli_call *call) {
    return cli_option(call, "shape") || cli_option(call, "shapes");
}

static bool is_listed_before(const char *name, size_t index) {
    while (index-- > 0) {
        if (strcmp(trn_option_at(index)->name, name) == 0)
            return true;
    }
    return false;
}

static bool set_for_shape(trn_options *options, const char *name, const char *value, json_t *shape,
                          trn_error *error) {
    if (strcmp(name, "shape") == 0 || strcmp(name, "shapes") == 0)
        return true;
    buffer text = {0};
    if (strcmp(name, "arg") == 0 || strcmp(name, "param") == 0) {
        cli_put_sizes(&text, value, strcmp(name, "param") == 0, shape);
    } else {
        buffer_add(&text, value);
        if (strcmp(name, "output") == 0)
            cli_add_shape_folder(&text, shape);
    }
    bool ok = text.failed ? cli_fail(error, TRN_FAILED, "out of memory")
                          : trn_options_set(options, name, buffer_text(&text), error);
    buffer_free(&text);
    return ok;
}

static char *run_shape(cli_call *call, const cli_table *table, json_t *shape, trn_error *error) {
    trn_options *options = trn_options_new();
    bool ok = options || cli_fail(error, TRN_FAILED, "out of memory");
    const trn_option_info *option;
    for (size_t i = 0; ok && (option = trn_option_at(i)); i++) {
        const char *value;
        for (size_t n = 0; ok && (value = trn_options_get(call->options, option->name, n)); n++)
            ok = is_listed_before(option->name, i) ||
                 set_for_shape(options, option->name, value, shape, error);
    }
    if (ok)
        cli_log_from(call, options);
    char *result = ok ? table->run(call, options, error) : NULL;
    trn_options_free(options);
    return result;
}

static int size_width(const json_t *shapes, const char *name) {
    size_t width = strlen(name), index;
    const json_t *shape;
    json_array_foreach (shapes, index, shape)
        width = MAX(width, (size_t)snprintf(NULL, 0, "%.0f", cli_number(shape, name)));
    return (int)width;
}

static void print_head(const json_t *shapes, const cli_table *table) {
    const char *name;
    json_t *size;
    json_object_foreach (json_array_get(shapes, 0), name, size)
        printf("%*s  ", size_width(shapes, name), name);
    for (const cli_column *column = table->columns; column->title; column++)
        printf("%-*s", CELL_WIDTH, column->title);
    puts(table->last_title);
}

static void print_row(const json_t *shapes, const cli_table *table, const json_t *row) {
    const char *name;
    json_t *size;
    json_object_foreach (json_array_get(shapes, 0), name, size)
        printf("%*.0f  ", size_width(shapes, name),
               cli_number(json_object_get(row, "shape"), name));
    const json_t *result = json_object_get(row, "result");
    if (result) {
        for (const cli_column *column = table->columns; column->title; column++)
            printf("%-*s", CELL_WIDTH, column->cell(result).text);
        table->print_last(result);
    } else {
        trn_error failure;
        const char *message = cli_string(json_object_get(row, "error"), "message");
        cli_fail(&failure, TRN_FAILED, "failed: %.*s", (int)strcspn(message, "\n"), message);
        cli_print_text(failure.message, 0);
    }
    putchar('\n');
    fflush(stdout);
}

/* A mistake in the flags is no matter of one shape, and fails the command. */
static json_t *make_row(cli_call *call, const cli_table *table, json_t *shape, trn_error *error) {
    char *result = run_shape(call, table, shape, error);
    cli_end_progress(call);
    if (!result && error->status == TRN_BAD_USAGE)
        return NULL;
    call->answered_no |= !result;
    json_t *row = json_pack("{s:O, s:o}", "shape", shape, result ? "result" : "error",
                            result ? json_loads(result, 0, NULL) : cli_failure(call->argv, error));
    free(result);
    if (!row)
        cli_fail(error, TRN_FAILED, "out of memory");
    return row;
}

static bool refuse_single_files(const cli_call *call, trn_error *error) {
    static const char *const flags[] = {"trace", "report", "csv", "input"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (cli_option(call, flags[i]))
            return cli_fail(error, TRN_BAD_USAGE, "--%s is for one shape, and not for a list",
                            flags[i]);
    }
    return true;
}

bool cli_run_shapes(cli_call *call, const cli_table *table, trn_error *error) {
    json_t *shapes = refuse_single_files(call, error) ? cli_read_shapes(call, error) : NULL;
    json_t *rows = json_array(), *shape;
    bool ok = shapes && (rows || cli_fail(error, TRN_FAILED, "out of memory"));
    size_t index;
    json_array_foreach (shapes, index, shape) {
        if (!ok || (table->is_stopped && table->is_stopped()))
            break;
        json_t *row = make_row(call, table, shape, error);
        ok = row && (json_array_append_new(rows, row) == 0 ||
                     cli_fail(error, TRN_FAILED, "out of memory"));
        if (ok && !call->json && index == 0)
            print_head(shapes, table);
        if (ok && !call->json)
            print_row(shapes, table, row);
    }
    if (ok && call->json) {
        json_t *answer = json_pack("{s:O}", "shapes", rows);
        json_dumpf(answer, stdout, JSON_INDENT(2));
        putchar('\n');
        json_decref(answer);
    }
    json_decref(rows);
    json_decref(shapes);
    return ok;
}
