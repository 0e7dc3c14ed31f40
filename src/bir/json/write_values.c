/* Writes numbers, lists, expressions and places in the source. */
#include "bir/expr.h"
#include "bir/json/writer.h"

#include <inttypes.h>

enum { FLUSH_BYTES = 1 << 18, MOST_CALLERS = 64 };

void put_count(writer *state, const char *key, int64_t value) {
    if (value)
        buffer_format(&state->text, ",\"%s\":%" PRId64, key, value);
}

void put_integers(writer *state, const int64_t *values, size_t count) {
    PUT("[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            PUT(",");
        put_integer(state, values[i]);
    }
    PUT("]");
}

void put_line(writer *state, bool is_first) {
    buffer_add(&state->text, is_first ? "\n" : ",\n");
    if (state->text.size >= FLUSH_BYTES) {
        output_write(state->file, state->text.data, state->text.size);
        state->text.size = 0;
    }
}

void put_expr(writer *state, bir_expr expr) {
    static const char *const parts[][3] = {
        [BIR_EXPR_ADD] = {"SumKind\",\"terms\":[", ",", "]"},
        [BIR_EXPR_MUL] = {"MultKind\",\"var\":", ",\"scale\":", ""},
        [BIR_EXPR_DIV] = {"FloorDivKind\",\"numer\":", ",\"denom\":", ""},
        [BIR_EXPR_MOD] = {"ModuloKind\",\"numer\":", ",\"denom\":", ""},
        [BIR_EXPR_MIN] = {"MinKind\",\"terms\":[", ",", "]"},
        [BIR_EXPR_MAX] = {"MaxKind\",\"terms\":[", ",", "]"},
    };
    const bir_expr_node *tree = bir_expr_at(state->program, expr);
    if (tree->op == BIR_EXPR_CONST) {
        put_integer(state, tree->value);
        return;
    }
    PUT("{\"kind\":\"");
    if (tree->op == BIR_EXPR_INDEX) {
        PUT("AffIVKind\",\"axis\":");
        put_string(state, state->program->blocks.items[tree->value].name);
    } else if (tree->op == BIR_EXPR_RUNTIME) {
        PUT("IntRuntimeValueKind\"");
    } else {
        buffer_add(&state->text, parts[tree->op][0]);
        put_expr(state, tree->left);
        buffer_add(&state->text, parts[tree->op][1]);
        put_expr(state, tree->right);
        buffer_add(&state->text, parts[tree->op][2]);
    }
    PUT("}");
}

/* The list is long, so only the first mention of a source has it. */
static void put_repeats(writer *state, uint32_t id) {
    const bir_source *source = bir_source_at(state->program, id);
    PUT(",\"window\":");
    put_integer(state, source->window);
    if (!source->stands_for || state->mentions[id]++)
        return;
    size_t count;
    const int64_t *others = bir_list(state->program, source->stands_for, &count);
    PUT(",\"stands_for\":[{");
    for (size_t i = 0; i < count; i++) {
        if (i)
            PUT("},{");
        put_source(state, (uint32_t)others[i], 1);
    }
    PUT("}]");
}

void put_source(writer *state, uint32_t id, int depth) {
    const bir_source *source = bir_source_at(state->program, id);
    PUT("\"filename\":");
    put_string(state, source->file);
    PUT(",\"lineno\":");
    put_integer(state, source->line);
    if (source->label) {
        PUT(",\"op_name\":");
        put_string(state, source->label);
    }
    if (source->caller && depth < MOST_CALLERS) {
        PUT(",\"caller\":{");
        put_source(state, source->caller, depth + 1);
        PUT("}");
    }
    if (source->window && !depth)
        put_repeats(state, id);
}
