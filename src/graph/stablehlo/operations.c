/* One MLIR operation. The pretty forms differ from one operation to the next, but all are made of
 * the same few clauses, so one loop reads those and the generic form alike:
 *
 *   operation = [results "="] name {clause} ":" types [regions] [location]
 *   clause    = operand | name "=" value | word | "@" symbol | dictionary | "[" ranges "]" |
 *   regions */
#include "graph/stablehlo/reader.h"

#include <string.h>

typedef struct {
    const char *name;
    int64_t count;
} result_name;

typedef struct {
    mlir_reader *r;
    const mlir_scope *scope;
    hlo_instruction *instruction;
    result_name *results;
    size_t result_name_count;
    uint32_t result_count;
    const char **carried; /* a while's names for its operands */
    uint32_t carried_count;
    const char *applies; /* the operation that a reduce names in place of a region */
} operation;

static bool is(const operation *op, const char *name) {
    return strcmp(op->instruction->opcode, name) == 0;
}

/* %0, or %0:2, or %values, %indices */
static void results(operation *op) {
    scanner *s = &op->r->s;
    if (scan_peek(s) != '%')
        return;
    do {
        result_name result = {mlir_value_name(s), 1};
        if (scan_accept(s, ":"))
            result.count = scan_integer(s);
        if (result.count < 1 || result.count > INT32_MAX - op->result_count)
            scan_expected(s, "a sensible number of results");
        op->result_count += (uint32_t)result.count;
        GRAPH_PUSH(s->context, op->results, op->result_name_count, result);
    } while (scan_accept(s, ","));
    scan_expect(s, "=");
}

/* A slice's [0:8, 2:6:2], or a tuple element's [1]. */
static void ranges(operation *op) {
    scanner *s = &op->r->s;
    SCAN_FOREACH (s, "[", "]") {
        int64_t start = scan_integer(s);
        bool is_range = scan_accept(s, ":");
        hlo_add(s->context, op->instruction, is_range ? "slice_start" : "index", start);
        if (!is_range)
            continue;
        hlo_add(s->context, op->instruction, "slice_limit", scan_integer(s));
        hlo_add(s->context, op->instruction, "slice_stride",
                scan_accept(s, ":") ? scan_integer(s) : 1);
    }
}

static void word_clause(operation *op) {
    scanner *s = &op->r->s;
    const char *word = scan_word(s, "an operand, an attribute or ':'");
    if (strcmp(word, "manual_axes") == 0) /* a shard_map's region comes next */
        hlo_set_text(s->context, op->instruction, word, "");
    if (scan_peek(s) == '=')
        mlir_named_value(op->r, op->instruction, word);
    else if (strcmp(word, "init") == 0)
        scan_expect(s, ":");
    else if (strcmp(word, "applies") == 0)
        op->applies = scan_word(s, "an operation");
    else if (is(op, "compare"))
        hlo_set_text(s->context, op->instruction,
                     hlo_find(op->instruction, "direction") ? "type" : "direction", word);
}

static void operand_clause(operation *op) {
    scanner *s = &op->r->s, ahead = *s;
    const char *name = mlir_value_name(&ahead);
    if (is(op, "while") && scan_accept(&ahead, "=")) {
        GRAPH_PUSH(s->context, op->carried, op->carried_count, name);
        *s = ahead;
    }
    mlir_operand(op->r, op->scope, op->instruction);
}

static bool at_regions(const scanner *s) {
    scanner ahead = *s;
    return scan_accept(&ahead, "(") && scan_peek(&ahead) == '{';
}

static void clause(operation *op) {
    mlir_reader *r = op->r;
    scanner *s = &r->s;
    char first = scan_peek(s);
    if (mlir_dictionary(r, op->instruction))
        return;
    if (at_regions(s)) {
        SCAN_FOREACH (s, "(", ")") {
            mlir_scope region = mlir_open_region(r, op->scope, op->instruction);
            mlir_region(r, &region);
        }
    } else if (first == '(' && hlo_find(op->instruction, "manual_axes")) {
        mlir_scope region = mlir_open_region(r, op->scope, op->instruction);
        mlir_parameters(r, &region);
        mlir_region(r, &region);
    } else if (first == '%') {
        operand_clause(op);
    } else if (first == '@' && is(op, "custom_call")) {
        hlo_set_text(r->context, op->instruction, "custom_call_target", mlir_symbol(s));
    } else if (first == '@') {
        mlir_add_callee(r, op->instruction, mlir_symbol(s));
    } else if (first == '[') {
        ranges(op);
    } else if (first == '<' && (is(op, "sharding_constraint") || is(op, "reshard"))) {
        hlo_set_text(r->context, op->instruction, "sharding", scan_group(s));
    } else if (first == '<') {
        scan_skip_group(s);
    } else if (first == '"') {
        scan_string(s, NULL);
    } else if (first == ',' || first == '(' || first == ')') {
        s->at++;
    } else {
        word_clause(op);
    }
}

/* `(operands) -> results`, or a plain list that ends with the results' types. */
static void types(operation *op) {
    scanner *s = &op->r->s;
    hlo_shape list = mlir_types(s);
    while (scan_accept(s, ","))
        GRAPH_PUSH(s->context, list.elements, list.count, mlir_type(s));
    if (scan_accept(s, "->"))
        list = mlir_types(s);
    s->context->at = op->instruction->at;
    if (list.count < op->result_count)
        graph_fail(s->context, "there are %u results, but types for %u", op->result_count,
                   list.count);
    if (list.count > op->result_count)
        list.elements += list.count - op->result_count;
    list.count = op->result_count;
    op->instruction->shape = list.count == 1 ? list.elements[0] : list;
}

static hlo_shape operand_shape(const operation *op, uint32_t index) {
    return op->scope->computation->instructions[op->instruction->operands[index]]->shape;
}

/* cond { ... } do { ... } */
static void while_regions(operation *op) {
    mlir_reader *r = op->r;
    if (scan_keyword(&r->s, "attributes"))
        scan_skip_group(&r->s);
    for (int part = 0; part < 2; part++) {
        scan_expect_keyword(&r->s, part == 0 ? "cond" : "do");
        mlir_scope region = mlir_open_region(r, op->scope, op->instruction);
        for (uint32_t i = 0; i < op->carried_count; i++)
            mlir_add_parameter(r, &region, op->carried[i], operand_shape(op, i), i);
        mlir_region(r, &region);
    }
}

/* The two-argument region that `applies stablehlo.add` stands for. */
static void applied_region(operation *op) {
    mlir_reader *r = op->r;
    mlir_scope region = mlir_open_region(r, op->scope, op->instruction);
    hlo_instruction *root = mlir_new_instruction(r, mlir_hlo_opcode(r->context, op->applies));
    root->at = op->instruction->at;
    root->shape = operand_shape(op, 1);
    for (uint32_t i = 0; i < 2; i++) {
        mlir_add_parameter(r, &region, i ? "y" : "x", root->shape, i);
        GRAPH_PUSH(r->context, root->operands, root->operand_count, i);
    }
    region.computation->root = hlo_append(r->module, region.computation, root);
}

/* The pretty form has (input init: value) pairs; HLO has all inputs, then all initial values. */
static void reduce_region(operation *op) {
    mlir_reader *r = op->r;
    hlo_instruction *reduce = op->instruction;
    uint32_t pairs = reduce->operand_count / 2;
    if (pairs == 0 || reduce->operand_count % 2)
        graph_fail(r->context, "a reduce needs an initial value for each input");
    const uint32_t *paired = GRAPH_COPY(r->context, reduce->operands, 2 * pairs * sizeof(uint32_t));
    for (uint32_t i = 0; i < 2 * pairs; i++)
        reduce->operands[i / 2 + i % 2 * pairs] = paired[i];
    if (op->applies) {
        applied_region(op);
        return;
    }
    scan_expect_keyword(&r->s, "reducer");
    mlir_scope region = mlir_open_region(r, op->scope, reduce);
    for (uint32_t i = 0; i < pairs; i++) {
        uint32_t number = i;
        SCAN_FOREACH (&r->s, "(", ")") {
            mlir_parameter(r, &region, number);
            number += pairs;
        }
    }
    mlir_region(r, &region);
}

static void define_results(operation *op, uint32_t index) {
    mlir_reader *r = op->r;
    uint32_t next = 0;
    for (size_t i = 0; i < op->result_name_count; i++) {
        for (int64_t j = 0; j < op->results[i].count; j++, next++) {
            uint32_t value = index;
            if (op->result_count > 1) {
                hlo_instruction *element = mlir_new_instruction(r, "get-tuple-element");
                element->at = op->instruction->at;
                element->shape = op->instruction->shape.elements[next];
                GRAPH_PUSH(r->context, element->operands, element->operand_count, index);
                hlo_add(r->context, element, "index", next);
                value = hlo_append(r->module, op->scope->computation, element);
            }
            mlir_define(r, op->scope, op->results[i].name, j, value);
        }
    }
}

/* Returning several values makes a tuple of them. */
static void finish_region(operation *op) {
    hlo_instruction *root = op->instruction;
    hlo_computation *computation = op->scope->computation;
    root->opcode = "tuple";
    root->shape = (hlo_shape){.kind = HLO_TUPLE};
    for (uint32_t i = 0; i < root->operand_count; i++)
        GRAPH_PUSH(op->r->context, root->shape.elements, root->shape.count, operand_shape(op, i));
    computation->root =
        root->operand_count == 1 ? root->operands[0] : hlo_append(op->r->module, computation, root);
}

/* Sets the opcode to the name without its dialect. Returns whether the form is generic. */
static bool name(operation *op) {
    scanner *s = &op->r->s;
    bool is_generic = scan_peek(s) == '"';
    hlo_instruction *instruction = op->instruction = mlir_new_instruction(op->r, "");
    const char *full = is_generic ? scan_string(s, NULL) : scan_word(s, "an operation");
    const char *dot = strchr(full, '.');
    instruction->opcode = instruction->origin.name = dot ? dot + 1 : full;
    if (op->results)
        instruction->origin.name =
            GRAPH_FORMAT(s->context, "%s.%s", instruction->opcode, op->results[0].name);
    s->context->at = instruction->at;
    return is_generic;
}

static void body(operation *op, bool is_generic) {
    scanner *s = &op->r->s;
    if (!is_generic && is(op, "return") && scan_peek(s) != '%')
        return;
    while (!scan_accept(s, ":")) {
        if (is(op, "constant") && op->result_count == 1 && mlir_elements(s, op->instruction))
            return;
        clause(op);
    }
    types(op);
    if (!is_generic && is(op, "while"))
        while_regions(op);
    if (!is_generic && is(op, "reduce"))
        reduce_region(op);
}

bool mlir_operation(mlir_reader *r, const mlir_scope *scope) {
    operation op = {.r = r, .scope = scope};
    results(&op);
    body(&op, name(&op));
    mlir_location(r, op.instruction);
    r->context->at = op.instruction->at;
    if (is(&op, "return")) {
        finish_region(&op);
        return true;
    }
    mlir_translate(r->context, scope->computation, op.instruction);
    define_results(&op, hlo_append(r->module, scope->computation, op.instruction));
    return false;
}
