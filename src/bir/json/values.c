/* Takes typed values out of records, and keeps the reader's tables. */
#include "base/decimal.h"
#include "base/suggest.h"
#include "bir/json/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_WARNINGS = 20 };

const node *child_of(const node *object, json_key key) {
    if (!object)
        return NULL;
    FOR_EACH_CHILD(child, object) {
        if (child->key == key)
            return child;
    }
    return NULL;
}

bool expect(reader *state, const node *from, node_type type) {
    static const char *const descriptions[] = {
        "null", "true or false", "an integer", "a number", "a string", "a list", "an object",
    };
    return !from || from->type == type ||
           error_set(state->error, "'%s' must be %s, not %s", json_key_names[from->key],
                     descriptions[type], descriptions[from->type]);
}

bool get_integer(reader *state, const node *from, int64_t least, int64_t most, int64_t *value) {
    if (!from)
        return true;
    if (from->type == NODE_INTEGER && from->integer >= least && from->integer <= most) {
        *value = from->integer;
        return true;
    }
    if (from->type != NODE_INTEGER && (from->type != NODE_REAL || from->real != trunc(from->real)))
        return expect(state, from, NODE_INTEGER);
    double number = from->type == NODE_REAL ? from->real : (double)from->integer;
    if (number < (double)least || number > (double)most || fabs(number) >= 0x1p63)
        return error_set(state->error, "'%s' is %.15g, outside the range %" PRId64 " to %" PRId64,
                         json_key_names[from->key], number, least, most);
    *value = (int64_t)number;
    return true;
}

bool get_count(reader *state, const node *from, uint32_t most, uint32_t *value) {
    int64_t count = *value;
    bool ok = get_integer(state, from, 0, most, &count);
    *value = (uint32_t)count;
    return ok;
}

bool get_real(reader *state, const node *from, double *value) {
    if (!from)
        return true;
    if (from->type == NODE_STRING) { /* JSON has no number for an infinity or NaN */
        char *end;
        *value = decimal_parse(text_of(state, from), &end);
        return (from->length && !*end) || expect(state, from, NODE_REAL);
    }
    *value = from->type == NODE_REAL ? from->real : (double)from->integer;
    return from->type == NODE_INTEGER || from->type == NODE_BOOLEAN ||
           expect(state, from, NODE_REAL);
}

bool get_flag(reader *state, const node *from, bool *value) {
    if (from)
        *value = from->integer != 0;
    return !from || from->type == NODE_INTEGER || expect(state, from, NODE_BOOLEAN);
}

bool get_string(reader *state, const node *from, uint32_t *value) {
    if (from && from->type == NODE_STRING)
        *value = bir_add_string(state->program, text_of(state, from));
    return expect(state, from, NODE_STRING);
}

size_t find_choice(const reader *state, const node *from, const char *const *names, size_t count) {
    if (from->type == NODE_INTEGER && (uint64_t)from->integer < count)
        return (size_t)from->integer;
    if (from->type != NODE_STRING)
        return count;
    const char *text = text_of(state, from);
    for (size_t i = 0; i < count; i++) {
        if (((names[i][0] ^ text[0]) & ~0x20) == 0 && strcasecmp(names[i], text) == 0)
            return i;
    }
    return count;
}

bool refuse_choice(reader *state, const node *from, const char *const *names, size_t count) {
    const char *key = from->key == KEY_COUNT ? "kind" : json_key_names[from->key];
    if (from->type == NODE_INTEGER)
        return error_set(state->error, "unknown %s %" PRId64, key, from->integer);
    if (!expect(state, from, NODE_STRING))
        return false;
    suggestion nearest = {.typed = text_of(state, from)};
    for (size_t i = 0; i < count; i++)
        suggest_consider(&nearest, names[i]);
    return error_set(state->error, "unknown %s '%.80s'%s", key, nearest.typed,
                     suggest_hint(&nearest, ""));
}

bool get_dtype(reader *state, const node *from, bir_dtype *value) {
#define NAME(id, name, ...) name,
    static const char *const names[] = {BIR_DTYPES(NAME)};
    if (!from)
        return true;
    *value = (bir_dtype)find_choice(state, from, names, BIR_DTYPE_COUNT);
    return *value != BIR_DTYPE_COUNT || refuse_choice(state, from, names, BIR_DTYPE_COUNT);
}

/* Nothing depends on it, so a value of another type is passed over. */
static bir_source place_in(reader *state, const node *debug) {
    bir_source source = {0};
    FOR_EACH_CHILD(child, debug) {
        if (child->key == KEY_lineno && child->type == NODE_INTEGER && child->integer > 0)
            source.line = (uint32_t)child->integer;
        else if (child->key == KEY_lineno && child->type == NODE_REAL && child->real > 0)
            source.line = (uint32_t)fmin(child->real, UINT32_MAX);
        else if (child->key == KEY_filename && child->type == NODE_STRING)
            get_string(state, child, &source.file);
        else if (child->key == KEY_op_name && child->type == NODE_STRING)
            get_string(state, child, &source.label);
        else if (child->key == KEY_caller)
            source.caller = bir_add_source(state->program, place_in(state, child));
    }
    return source;
}

static bool get_repeats(reader *state, const node *others, bir_source *source) {
    uint32_t id = intern_add(&state->windowed, source, sizeof *source);
    if (id == INTERN_NONE || !VEC_RESIZE(&state->stood_for, intern_count(&state->windowed)))
        return error_no_memory(state->error);
    if (others && !expect(state, others, NODE_ARRAY))
        return false;
    size_t first = state->numbers.count;
    if (others) {
        FOR_EACH_CHILD(other, others) {
            if (!VEC_PUSH(&state->numbers, bir_add_source(state->program, place_in(state, other))))
                return error_no_memory(state->error);
        }
    }
    if (state->numbers.count > first)
        state->stood_for.items[id] = bir_add_list(state->program, state->numbers.items + first,
                                                  state->numbers.count - first);
    state->numbers.count = first;
    source->stands_for = state->stood_for.items[id];
    return true;
}

bool get_source(reader *state, const node *debug, uint32_t *value) {
    enum { MOST_WINDOWS = 1 << 20 };
    if (!debug)
        return true;
    bir_source source = place_in(state, debug);
    if (!get_count(state, child_of(debug, KEY_window), MOST_WINDOWS, &source.window) ||
        (source.window && !get_repeats(state, child_of(debug, KEY_stands_for), &source)))
        return false;
    *value = bir_add_source(state->program, source);
    return true;
}

bool get_integers(reader *state, const node *from, int64_t least, int64_t most) {
    if (!from || !expect(state, from, NODE_ARRAY))
        return !from;
    FOR_EACH_CHILD(item, from) {
        node named = *item;
        named.key = from->key;
        int64_t number = 0;
        if (!get_integer(state, &named, least, most, &number))
            return false;
        if (!VEC_PUSH(&state->numbers, number))
            return error_no_memory(state->error);
    }
    return true;
}

void warn_once(reader *state, const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t count = intern_count(&state->program->warnings);
    if (count < MOST_WARNINGS &&
        intern_add(&state->program->warnings, message, strlen(message)) == count)
        log_message(state->options, TRN_LOG_WARNING, "%s: %s", state->path, message);
}

bool add_link(reader *state, name_link added) {
    added.instr = state->open_instr;
    return VEC_PUSH(&state->links, added) || error_no_memory(state->error);
}

uint32_t scoped_name(reader *state, intern_table *table, uint32_t scope, const char *name,
                     size_t length, bool add) {
    if (!VEC_RESERVE(&state->key, sizeof scope + length))
        return INTERN_NONE;
    memcpy(mempcpy(state->key.items, &scope, sizeof scope), name, length);
    return add ? intern_add(table, state->key.items, sizeof scope + length)
               : intern_find(table, state->key.items, sizeof scope + length);
}

uint32_t implicit_index(const char *name) {
    if (name[0] != 'I' || name[1] != '-' || !name[2] || (name[2] == '0' && name[3]))
        return BIR_NONE;
    uint32_t index = 0;
    for (const char *digit = name + 2; *digit; digit++) {
        if (*digit < '0' || *digit > '9' || index > BIR_NONE / 100)
            return BIR_NONE;
        index = index * 10 + (uint32_t)(*digit - '0');
    }
    return index;
}
