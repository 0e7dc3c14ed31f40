/* Python's words: lines, lists, literals and names. */
#include "emit/writer.h"

#include "base/decimal.h"
#include "base/numeric.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

void emit_fail(emit_writer *w, const char *format, ...) {
    if (w->failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    error_format_list(w->error, TRN_FAILED, format, arguments);
    va_end(arguments);
    w->failed = true;
}

const char *emit_format(emit_writer *w, const char *format, ...) {
    buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    const char *kept = text.failed ? NULL : arena_string(&w->memory, buffer_text(&text));
    buffer_free(&text);
    if (!kept)
        emit_fail(w, "out of memory");
    return kept ? kept : "";
}

const char *emit_join(emit_writer *w, const char *list, const char *item) {
    return *list ? emit_format(w, "%s, %s", list, item) : item;
}

const char *emit_tuple(emit_writer *w, const int64_t *values, int count) {
    const char *list = "";
    for (int i = 0; i < count; i++)
        list = emit_join(w, list, emit_format(w, "%" PRId64, values[i]));
    return emit_format(w, "(%s%s)", list, count == 1 ? "," : "");
}

const char *emit_number(emit_writer *w, double value, bir_dtype dtype) {
    if (!isfinite(value))
        return isnan(value) ? "float(\"nan\")" : value > 0 ? "float(\"inf\")" : "float(\"-inf\")";
    if (bir_dtype_is_integer(dtype))
        return emit_format(w, "%.0f", value);
    if (value == floor(value) && fabs(value) < 1e10)
        return emit_format(w, "%.0f.0", value);
    locale_t before = decimal_enter_c_locale();
    char text[32];
    for (int digits = 1; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((float)strtod(text, NULL) == (float)value)
            break;
    }
    decimal_leave_c_locale(before);
    return emit_format(w, "%s", text);
}

const char *emit_plain(emit_writer *w, const char *text) {
    char plain[400];
    snprintf(plain, sizeof plain, "%s", text);
    for (char *c = plain; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            *c = '?';
    return emit_format(w, "%s", plain);
}

bir_dtype emit_narrowed(bir_dtype dtype) {
    return dtype == BIR_INT64 ? BIR_INT32 : dtype == BIR_UINT64 ? BIR_UINT32 : dtype;
}

const char *emit_dtype(emit_writer *w, bir_dtype dtype) {
    const char *name = dtype == BIR_FLOAT8_E4   ? "float8_e4m3"
                       : dtype == BIR_FLOAT8_E5 ? "float8_e5m2"
                       : dtype == BIR_FLOAT8_E3 ? "float8_e3m4"
                       : dtype == BIR_FLOAT32R  ? "tfloat32"
                                                : bir_dtypes[emit_narrowed(dtype)].name;
    return emit_format(w, "nl.%s", name);
}

void emit_line(emit_writer *w, const char *format, ...) {
    buffer_format(w->out, "%*s", 4 * w->indent, "");
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(w->out, format, arguments);
    va_end(arguments);
    buffer_add(w->out, "\n");
}

void emit_wrapped(emit_writer *w, const char *open, const char *const *items, size_t count,
                  const char *close) {
    size_t margin = 4 * (size_t)w->indent, width = margin + strlen(open) + strlen(close);
    for (size_t i = 0; i < count; i++)
        width += strlen(items[i]) + (i ? 2 : 0);
    bool fits = width <= EMIT_COLUMNS;
    buffer_format(w->out, "%*s%s", (int)margin, "", open);
    size_t column = EMIT_COLUMNS;
    for (size_t i = 0; i < count; i++) {
        const char *end = i + 1 < count ? "," : "";
        size_t length = strlen(items[i]) + 1;
        const char *offset =
            strstr(items[i], " offset="); /* where a long access pattern can break */
        if (offset && margin + 4 + length > EMIT_COLUMNS) {
            buffer_format(w->out, "\n%*s%.*s\n%*s%s%s", (int)margin + 4, "",
                          (int)(offset - items[i]), items[i], (int)margin + 7, "", offset, end);
            column = EMIT_COLUMNS;
        } else if (!fits && column + 1 + length > EMIT_COLUMNS) {
            buffer_format(w->out, "\n%*s%s%s", (int)margin + 4, "", items[i], end);
            column = margin + 4 + length;
        } else {
            buffer_format(w->out, "%s%s%s", i ? " " : "", items[i], end);
            column += 1 + length;
        }
    }
    buffer_format(w->out, "%s\n", close);
}

static bool is_reserved(const char *name) {
    static const char words[] =
        " False None True and as assert async await break class continue def del elif else except"
        " finally for from global if import in is lambda nonlocal not or pass raise return try"
        " while with yield __debug__ abs float max min range kernel nki nisa nl ncc np ";
    size_t length = strlen(name);
    for (const char *at = words; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool emit_is_taken(const emit_writer *w, const char *name, uint32_t at) {
    uint32_t id = intern_find(&w->names, name, strlen(name));
    return id < w->name_taken_until.count && w->name_taken_until.items[id] > at;
}

const char *emit_new_name(emit_writer *w, const char *wanted, uint32_t from, uint32_t until) {
    char stem[64], name[80];
    for (const char *dot; (dot = strchr(wanted, '.')) && isalpha((unsigned char)dot[1]);)
        wanted = dot + 1; /* an attribute, as in `self.tile` */
    snprintf(stem, sizeof stem, "%s%.*s", isalpha((unsigned char)*wanted) ? "" : "t",
             (int)strcspn(wanted, "."), wanted);
    for (char *c = stem; *c; c++)
        *c = (unsigned char)*c < 128 && isalnum((unsigned char)*c) ? *c : '_';
    size_t length = strlen(stem);
    while (length > 1 && stem[length - 1] == '_' && strchr(wanted, '['))
        stem[--length] = '\0';
    for (int number = 1;; number++) {
        snprintf(name, sizeof name, number > 1 ? "%s_%d" : "%s", stem, number);
        if (is_reserved(name))
            continue;
        uint32_t id = intern_add(&w->names, name, strlen(name));
        if (id == INTERN_NONE || !VEC_RESIZE(&w->name_taken_until, intern_count(&w->names))) {
            emit_fail(w, "out of memory");
            return "";
        }
        if (w->name_taken_until.items[id] <= from) {
            w->name_taken_until.items[id] = MAX(until, from + 1);
            return intern_bytes(&w->names, id);
        }
    }
}
