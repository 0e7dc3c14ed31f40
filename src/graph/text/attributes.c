/* Attributes in HLO text. Those with a grammar of their own have a reader in the table; any other
 * is kept if it is a word, a string or integers, and skipped if it is something else. */
#include "graph/text/attributes.h"

#include "base/numeric.h"
#include "graph/hlo/ranks.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    scanner *s;
    hlo_module *module;
    hlo_instruction *instruction;
} attribute_reader;

const char *hlo_text_name(scanner *s, const char *what) {
    scan_accept(s, "%");
    return scan_word(s, what);
}

static void add(attribute_reader *r, const char *name, int64_t value) {
    hlo_add(r->s->context, r->instruction, name, value);
}

/* Up to a comma, a closing brace or white space that is outside all brackets. */
static void skip_rest(scanner *s) {
    while (*s->at && !strchr(",})", *s->at) && !isspace((unsigned char)*s->at)) {
        if (strchr("([{\"", *s->at))
            scan_skip_group(s);
        else
            s->at++;
    }
}

static void skip_value(scanner *s) {
    scan_peek(s);
    skip_rest(s);
}

/* Takes `c` only if it follows with no space between. */
static bool accept_joined(scanner *s, char c) {
    return *s->at == c && (s->at++, true);
}

/* {[0:8], [2:6:2]} */
static void slice(attribute_reader *r) {
    scanner *s = r->s;
    SCAN_FOREACH (s, "{", "}") {
        scan_expect(s, "[");
        add(r, "slice_start", scan_integer(s));
        scan_expect(s, ":");
        add(r, "slice_limit", scan_integer(s));
        add(r, "slice_stride", scan_accept(s, ":") ? scan_integer(s) : 1);
        scan_expect(s, "]");
    }
}

/* 1_1x0_2_1: low, high and perhaps interior, for each dimension */
static void padding(attribute_reader *r) {
    scanner *s = r->s;
    do {
        add(r, "pad_low", scan_integer(s));
        scan_expect(s, "_");
        add(r, "pad_high", scan_integer(s));
        add(r, "pad_interior", accept_joined(s, '_') ? scan_integer(s) : 0);
    } while (accept_joined(s, 'x'));
}

/* {size=3x3 stride=2x2 pad=1_1x1_1} */
static void window(attribute_reader *r) {
    scanner *s = r->s;
    scan_expect(s, "{");
    while (!scan_accept(s, "}")) {
        const char *name = GRAPH_FORMAT(s->context, "window_%s", scan_word(s, "a window's field"));
        scan_expect(s, "=");
        do
            add(r, name, scan_integer(s));
        while (accept_joined(s, 'x') || accept_joined(s, '_'));
    }
}

/* "b01f": `first` and `second` are the letters of the two dimensions that are not spatial. */
static void labels(attribute_reader *r, const char *name, char first, char second) {
    scanner *s = r->s;
    const char *text = scan_mark(s);
    size_t count = strspn(text, "bfio0123456789");
    for (size_t i = 0; i < MAX(count, 2); i++) {
        const char *found = memchr(text,
                                   i == 0   ? first
                                   : i == 1 ? second
                                            : (int)('0' + i - 2),
                                   count);
        if (!found)
            graph_fail(s->context, "expected the labels '%c', '%c' and 0, 1, ..., once each", first,
                       second);
        add(r, name, found - text);
    }
    s->at += count;
}

/* b01f_01io->b01f */
static void dimension_labels(attribute_reader *r) {
    labels(r, "input_dims", 'b', 'f');
    scan_expect(r->s, "_");
    labels(r, "kernel_dims", 'i', 'o');
    scan_expect(r->s, "->");
    labels(r, "output_dims", 'b', 'f');
}

static void metadata(attribute_reader *r) {
    scanner *s = r->s;
    graph_origin *origin = &r->instruction->origin;
    scan_expect(s, "{");
    while (!scan_accept(s, "}")) {
        const char *name = scan_word(s, "a metadata field or '}'");
        scan_expect(s, "=");
        if (strcmp(name, "op_name") == 0 || (strcmp(name, "op_type") == 0 && !origin->op_name))
            origin->op_name = scan_string(s, NULL);
        else if (strcmp(name, "source_file") == 0)
            origin->source_file = scan_string(s, NULL);
        else if (strcmp(name, "source_line") == 0)
            origin->source_line = (int)scan_integer(s);
        else if (strcmp(name, "stack_frame_id") == 0)
            r->instruction->stack_frame = scan_integer(s);
        else
            skip_value(s);
        scan_accept(s, ",");
    }
}

static hlo_numbers numbers(scanner *s, const char *open, const char *close) {
    hlo_numbers list = {0};
    SCAN_FOREACH (s, open, close)
        hlo_numbers_add(s->context, &list, scan_integer(s));
    return list;
}

/* [4], or [2,2]T(1,0) */
static hlo_numbers transposed_iota(scanner *s) {
    hlo_numbers sizes = numbers(s, "[", "]");
    return hlo_transposed_iota(s->context, sizes,
                               scan_accept(s, "T") ? numbers(s, "(", ")") : (hlo_numbers){0});
}

/* =(0,2,1,3), or =([2,2]T(1,0)) */
static hlo_numbers device_order(scanner *s) {
    scan_expect(s, "=");
    scanner inside = *s;
    scan_expect(&inside, "(");
    if (scan_peek(&inside) != '[')
        return numbers(s, "(", ")");
    scan_skip_group(s);
    return transposed_iota(&inside);
}

/* ['x'=2,'y'=4] {'y'}, with perhaps an order of devices before the axes */
static hlo_mesh mesh_of(scanner *s) {
    hlo_mesh mesh = {0};
    graph_map *axes = graph_map_new(s->context);
    SCAN_FOREACH (s, "[", "]") {
        const char *axis = scan_string(s, NULL);
        scan_expect(s, "=");
        *graph_map_slot(axes, 0, axis, strlen(axis)) = (uint32_t)mesh.sizes.count;
        hlo_numbers_add(s->context, &mesh.sizes, scan_integer(s));
    }
    scan_accept(s, ",");
    if (scan_keyword(s, "device_ids"))
        mesh.devices = device_order(s);
    SCAN_FOREACH (s, "{", "}") {
        const char *axis = scan_string(s, NULL);
        hlo_numbers_add(s->context, &mesh.used, *graph_map_slot(axes, 0, axis, strlen(axis)));
        bool is_part = scan_accept(s, ":"); /* 'x':(2)4 */
        hlo_numbers before = is_part ? numbers(s, "(", ")") : (hlo_numbers){0};
        hlo_numbers_add(s->context, &mesh.used, before.count ? before.at[0] : 1);
        hlo_numbers_add(s->context, &mesh.used, is_part ? scan_integer(s) : 0);
    }
    return mesh;
}

/* {{0,1},{2,3}}, or [groups,size]<=[4], or a mesh */
static void groups_of_ranks(attribute_reader *r) {
    scanner *s = r->s;
    if (scan_keyword(s, "mesh")) {
        hlo_mesh mesh = mesh_of(s);
        hlo_add_mesh_groups(s->context, r->instruction, &mesh);
    } else if (scan_peek(s) == '[') {
        hlo_numbers shape = numbers(s, "[", "]");
        scan_expect(s, "<=");
        hlo_add_groups(s->context, r->instruction, transposed_iota(s),
                       shape.count == 2 ? shape.at[1] : 0);
    } else {
        SCAN_FOREACH (s, "{", "}") {
            hlo_numbers group = numbers(s, "{", "}");
            hlo_add_groups(s->context, r->instruction, group, (int64_t)group.count);
        }
    }
}

/* No groups stand for one of all the replicas. */
static void replica_groups(attribute_reader *r) {
    groups_of_ranks(r);
    hlo_numbers all = {&r->module->replica_count, 1};
    if (!hlo_find(r->instruction, "ranks") && *all.at > 1)
        hlo_add_groups(r->s->context, r->instruction,
                       hlo_transposed_iota(r->s->context, all, (hlo_numbers){0}), *all.at);
}

static void sharding(attribute_reader *r) {
    hlo_set_text(r->s->context, r->instruction, "sharding", scan_group(r->s));
}

/* {name="value",other={...}} */
static void frontend_attributes(attribute_reader *r) {
    scanner *s = r->s;
    SCAN_FOREACH (s, "{", "}") {
        const char *start = scan_mark(s);
        const char *name = GRAPH_COPY(s->context, start, strcspn(start, "=}"));
        s->at += strlen(name);
        scan_expect(s, "=");
        hlo_set_frontend_attribute(r->module, r->instruction, name,
                                   scan_peek(s) == '"' ? scan_string(s, NULL) : scan_group(s));
    }
}

static graph_dims tuple_path(scanner *s) {
    graph_dims path = {0};
    SCAN_FOREACH (s, "{", "}") {
        if (path.count == GRAPH_MAX_RANK)
            scan_expected(s, "a shorter path through tuples");
        path.at[path.count++] = scan_integer(s);
    }
    return path;
}

/* { {1}: (0, {}, may-alias), ... }, or without the results: { (0, {}), ... } */
static void donations(attribute_reader *r) {
    scanner *s = r->s;
    SCAN_FOREACH (s, "{", "}") {
        hlo_donation gift = {.names_output = scan_peek(s) == '{'};
        if (gift.names_output) {
            gift.output = tuple_path(s);
            scan_expect(s, ":");
        }
        bool is_bracketed = scan_accept(s, "(");
        gift.parameter = scan_integer(s);
        if (is_bracketed) {
            scan_expect(s, ",");
            gift.element = tuple_path(s);
            if (scan_accept(s, ","))
                scan_word(s, "may-alias or must-alias");
            scan_expect(s, ")");
        }
        GRAPH_PUSH(s->context, r->module->donations, r->module->donation_count, gift);
    }
}

static void callee(attribute_reader *r) {
    const char *name = hlo_text_name(r->s, "a computation's name");
    GRAPH_PUSH(r->s->context, r->instruction->callees, r->instruction->callee_count,
               hlo_computation_for(r->module, name, strlen(name), name));
}

/* A while's body, a conditional's true branch and a select go first, whichever is written first. */
static void first_callee(attribute_reader *r) {
    callee(r);
    hlo_computation **callees = r->instruction->callees, *first = callees[0];
    callees[0] = callees[r->instruction->callee_count - 1];
    callees[r->instruction->callee_count - 1] = first;
}

static void callees(attribute_reader *r) {
    SCAN_FOREACH (r->s, "{", "}")
        callee(r);
}

static void plain_value(attribute_reader *r, const char *name) {
    scanner *s = r->s;
    char first = scan_peek(s);
    const char *start = s->at;
    if (first == '"') {
        hlo_set_text(s->context, r->instruction, name, scan_string(s, NULL));
    } else if (first == '{' && start[strspn(start + 1, "0123456789-, \t") + 1] == '}') {
        SCAN_FOREACH (s, "{", "}")
            add(r, name, scan_integer(s));
    } else {
        skip_rest(s);
        size_t length = (size_t)(s->at - start);
        if (length == 0)
            scan_expected(s, GRAPH_FORMAT(s->context, "a value for %s", name));
        if (strspn(start + (first == '-'), "0123456789") + (first == '-') == length)
            add(r, name, strtoll(start, NULL, 10));
        else /* enough of a long value to show in a message */
            hlo_set_text(s->context, r->instruction, name,
                         GRAPH_COPY(s->context, start, MIN(length, 60)));
    }
}

void hlo_text_attributes(scanner *s, hlo_module *module, hlo_instruction *instruction) {
    static const struct {
        const char *name;
        void (*read)(attribute_reader *r);
    } readers[] = {
        {"metadata", metadata},
        {"slice", slice},
        {"padding", padding},
        {"window", window},
        {"dim_labels", dimension_labels},
        {"replica_groups", replica_groups},
        {"source_target_pairs", groups_of_ranks},
        {"input_output_alias", donations},
        {"buffer_donor", donations},
        {"sharding", sharding},
        {"frontend_attributes", frontend_attributes},
        {"to_apply", callee},
        {"calls", callee},
        {"condition", callee},
        {"select", first_callee},
        {"scatter", callee},
        {"body", first_callee},
        {"true_computation", first_callee},
        {"false_computation", callee},
        {"branch_computations", callees},
        {"called_computations", callees},
    };
    attribute_reader r = {s, module, instruction};
    while (scan_accept(s, ",")) {
        const char *name = scan_word(s, "an attribute's name");
        scan_expect(s, "=");
        size_t i = 0;
        while (i < COUNT_OF(readers) && strcmp(readers[i].name, name) != 0)
            i++;
        if (i < COUNT_OF(readers))
            readers[i].read(&r);
        else
            plain_value(&r, name);
    }
}
