#include "cli/shape_list.h"

#include "base/csv.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

size_t cli_put_sizes(buffer *out, const char *value, bool is_param, const json_t *shape) {
    size_t replaced = 0, kept = is_param ? strcspn(value, "=") : 0;
    buffer_append(out, value, kept);
    for (const char *at = value + kept; *at;) {
        size_t length = word_length(at);
        bool is_keyword = at[length] == '='; /* as in Config(K=K) */
        const json_t *size = is_keyword ? NULL : json_object_getn(shape, at, length);
        length += length == 0;
        if (size)
            buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(size));
        else
            buffer_append(out, at, length);
        replaced += size != NULL;
        at += length;
    }
    return replaced;
}

void cli_add_shape_folder(buffer *out, json_t *shape) {
    const char *name, *separator = "/";
    json_t *size;
    json_object_foreach (shape, name, size) {
        buffer_format(out, "%s%s%" JSON_INTEGER_FORMAT, separator, name, json_integer_value(size));
        separator = "_";
    }
}

static bool add_size(json_t *shape, const char *name, const char *text, const char *place,
                     trn_error *error) {
    double size;
    if (!*name || isdigit((unsigned char)*name) || name[word_length(name)])
        return cli_fail(error, TRN_BAD_USAGE, "%s: '%s' is no name for a size", place, name);
    if (!csv_number(text, &size) || size != floor(size) || size < 0 || size > 1e15)
        return cli_fail(error, TRN_BAD_USAGE, "%s: %s must be a whole number, and not '%s'", place,
                        name, text);
    if (json_object_get(shape, name))
        return cli_fail(error, TRN_BAD_USAGE, "%s: %s is given twice", place, name);
    return json_object_set_new(shape, name, json_integer((json_int_t)size)) == 0 ||
           cli_fail(error, TRN_FAILED, "out of memory");
}

/* NULL when memory runs out, which add_size then reports. */
static json_t *new_shape(json_t *shapes) {
    json_t *shape = json_object();
    return json_array_append_new(shapes, shape) == 0 ? shape : NULL;
}

/* "K=1024,M=512" */
static bool add_flag(json_t *shapes, const char *flag, trn_error *error) {
    char *copy = strdup(flag), *rest = NULL;
    json_t *shape = new_shape(shapes);
    bool ok = copy || cli_fail(error, TRN_FAILED, "out of memory");
    for (char *pair = ok ? strtok_r(copy, ", ", &rest) : NULL; ok && pair;
         pair = strtok_r(NULL, ", ", &rest)) {
        const char *name = strsep(&pair, "=");
        ok = pair ? add_size(shape, name, pair, "--shape", error)
                  : cli_fail(error, TRN_BAD_USAGE,
                             "--shape takes sizes by name, as K=1024,M=512, and not '%s'", flag);
    }
    free(copy);
    return ok;
}

static bool add_file(json_t *shapes, const char *path, trn_error *error) {
    csv_table table;
    if (!csv_read(path, &table, error))
        return false;
    bool ok = table.rows.count > 1 ||
              cli_fail(error, TRN_FAILED, "%s: there is no shape below the names", path);
    for (size_t row = 1; ok && row < table.rows.count; row++) {
        char place[sizeof error->message];
        snprintf(place, sizeof place, "%s:%zu", path, table.rows.items[row].line);
        json_t *shape = new_shape(shapes);
        for (int column = 0; ok && (size_t)column < table.rows.items[0].count; column++)
            ok = add_size(shape, csv_cell(&table, 0, column), csv_cell(&table, row, column), place,
                          error);
    }
    csv_free(&table);
    return ok;
}

static bool is_used(const cli_call *call, const char *name) {
    json_t *only = json_pack("{s:i}", name, 0);
    buffer unused = {0};
    size_t uses = 0;
    const char *value;
    for (size_t i = 0; (value = trn_options_get(call->options, "arg", i)); i++)
        uses += cli_put_sizes(&unused, value, false, only);
    for (size_t i = 0; (value = trn_options_get(call->options, "param", i)); i++)
        uses += cli_put_sizes(&unused, value, true, only);
    buffer_free(&unused);
    json_decref(only);
    return uses > 0;
}

static bool check_names(const cli_call *call, const json_t *shapes, trn_error *error) {
    const json_t *first = json_array_get(shapes, 0);
    size_t index;
    json_t *shape, *size;
    const char *name;
    json_array_foreach (shapes, index, shape) {
        bool is_alike =
            json_object_size(shape) == json_object_size(first) && json_object_size(shape);
        json_object_foreach (shape, name, size) {
            is_alike &= json_object_get(first, name) != NULL;
            if (index == 0 && !is_used(call, name))
                return cli_fail(error, TRN_BAD_USAGE,
                                "no --arg or --param uses the size %s; write one as 'bf16[%s,512]'",
                                name, name);
        }
        if (!is_alike)
            return cli_fail(error, TRN_BAD_USAGE,
                            "shape %zu must name the sizes that the others do", index + 1);
    }
    return true;
}

json_t *cli_read_shapes(const cli_call *call, trn_error *error) {
    json_t *shapes = json_array();
    const char *file = cli_option(call, "shapes"), *flag;
    bool ok = !file || add_file(shapes, file, error);
    for (size_t i = 0; ok && (flag = trn_options_get(call->options, "shape", i)); i++)
        ok = add_flag(shapes, flag, error);
    if (ok && check_names(call, shapes, error))
        return shapes;
    json_decref(shapes);
    return NULL;
}
