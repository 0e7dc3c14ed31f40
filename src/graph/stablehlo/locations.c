/* MLIR's source locations. JAX writes `"jit(f)/dot_general"(callsite("f"("f.py":3:4) at ...))`:
 * the outer name is the operator's, and the first file and line are the user's own. */
#include "graph/stablehlo/reader.h"

#include <string.h>

static graph_origin location(mlir_reader *r, scanner *s);

static graph_origin alias_use(mlir_reader *r, scanner *s) {
    const char *name = scan_word(s, "an alias");
    uint32_t index = *graph_map_slot(r->alias_names, 0, name, strlen(name));
    return index == GRAPH_NONE ? (graph_origin){0} : r->aliases[index];
}

/* "file":line:column, or "name", or "name"(location) */
static graph_origin quoted(mlir_reader *r, scanner *s) {
    size_t length;
    const char *text = scan_string(s, &length);
    graph_origin origin = {0};
    if (scan_accept(s, ":")) {
        origin = (graph_origin){.source_file = text, .source_line = (int)scan_integer(s)};
        while (scan_accept(s, ":") || scan_keyword(s, "to"))
            if (scan_at_number(s))
                scan_integer(s);
        return origin;
    }
    if (scan_accept(s, "(")) {
        origin = location(r, s);
        scan_expect(s, ")");
    }
    if (length > 0 && text[length - 1] != ':') /* "dot_general:" only gives the operator's type */
        origin.op_name = text;
    return origin;
}

static graph_origin location(mlir_reader *r, scanner *s) {
    graph_origin origin = {0};
    scan_enter(s);
    if (scan_accept(s, "#")) {
        origin = alias_use(r, s);
    } else if (scan_keyword(s, "callsite")) {
        scan_expect(s, "(");
        origin = location(r, s);
        origin.op_name = NULL; /* a function's name */
        scan_expect_keyword(s, "at");
        location(r, s);
        scan_expect(s, ")");
    } else if (scan_keyword(s, "fused")) {
        if (scan_peek(s) == '<')
            scan_skip_group(s);
        SCAN_FOREACH (s, "[", "]") {
            graph_origin part = location(r, s);
            part.op_name = origin.op_name ? origin.op_name : part.op_name;
            origin.op_name = part.op_name;
            origin = origin.source_file ? origin : part;
        }
    } else if (!scan_keyword(s, "unknown")) {
        origin = quoted(r, s);
    }
    scan_leave(s);
    return origin;
}

static graph_origin bracketed_location(mlir_reader *r, scanner *s) {
    scan_expect(s, "(");
    graph_origin origin = location(r, s);
    scan_expect(s, ")");
    return origin;
}

void mlir_location(mlir_reader *r, hlo_instruction *instruction) {
    if (!scan_keyword(&r->s, "loc"))
        return;
    if (instruction)
        GRAPH_PUSH(r->context, r->located, r->located_count, {instruction, r->s.at});
    scan_skip_group(&r->s);
}

void mlir_alias(mlir_reader *r) {
    scanner *s = &r->s;
    scan_expect(s, "#");
    const char *name = scan_word(s, "an alias");
    scan_expect(s, "=");
    if (!scan_keyword(s, "loc")) {
        s->at += strcspn(s->at, "\r\n");
        return;
    }
    GRAPH_PUSH(r->context, r->aliases, r->alias_count, bracketed_location(r, s));
    *graph_map_slot(r->alias_names, 0, name, strlen(name)) = r->alias_count - 1;
}

void mlir_resolve_locations(mlir_reader *r) {
    for (size_t i = 0; i < r->located_count; i++) {
        scanner s = r->s;
        s.at = r->located[i].at;
        graph_origin found = bracketed_location(r, &s);
        graph_origin *origin = &r->located[i].instruction->origin;
        origin->op_name = found.op_name;
        origin->source_file = found.source_file;
        origin->source_line = found.source_line;
    }
}
