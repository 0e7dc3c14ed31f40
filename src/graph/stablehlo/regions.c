/* The outline of an MLIR file: the module, its functions, regions, and the values in scope. */
#include "graph/stablehlo/reader.h"

#include <inttypes.h>
#include <string.h>

hlo_instruction *mlir_new_instruction(mlir_reader *r, const char *opcode) {
    hlo_instruction *instruction = GRAPH_NEW(r->context, hlo_instruction, 1);
    instruction->opcode = instruction->origin.name = opcode;
    instruction->origin.line = scan_line(&r->s);
    instruction->at = r->s.at;
    return instruction;
}

const char *mlir_value_name(scanner *s) {
    scan_expect(s, "%");
    return scan_word(s, "a value's name");
}

static uint32_t *value_slot(mlir_reader *r, const mlir_scope *scope, const char *name,
                            int64_t result) {
    const char *key = result ? GRAPH_FORMAT(r->context, "%s#%" PRId64, name, result) : name;
    return hlo_instruction_slot(r->module, scope->computation, key, strlen(key));
}

void mlir_define(mlir_reader *r, const mlir_scope *scope, const char *name, int64_t result,
                 uint32_t index) {
    uint32_t *slot = value_slot(r, scope, name, result);
    if (*slot != GRAPH_NONE)
        graph_fail(r->context, "%%%s is defined twice", name);
    *slot = index;
}

/* Brings instruction `index` of the region `owner` into the one inside it. */
static uint32_t capture(mlir_reader *r, const mlir_scope *scope, const mlir_scope *owner,
                        uint32_t index) {
    hlo_instruction *source = owner->computation->instructions[index];
    hlo_instruction *use = mlir_new_instruction(r, "capture");
    source->is_captured = true;
    use->shape = source->shape;
    hlo_add(r->context, use, "computation", owner->computation->number);
    hlo_add(r->context, use, "index", index);
    return hlo_append(r->module, scope->computation, use);
}

void mlir_operand(mlir_reader *r, const mlir_scope *scope, hlo_instruction *operation) {
    scanner *s = &r->s;
    scan_mark(s);
    const char *name = mlir_value_name(s);
    int64_t result = *s->at == '#' ? (s->at++, scan_integer(s)) : 0;
    for (const mlir_scope *owner = scope; owner; owner = owner->outer) {
        uint32_t index = *value_slot(r, owner, name, result);
        if (index == GRAPH_NONE)
            continue;
        GRAPH_PUSH(r->context, operation->operands, operation->operand_count,
                   owner == scope ? index : capture(r, scope, owner, index));
        return;
    }
    if (!scan_peek(s))
        scan_expected(s, "the rest of the operation");
    graph_fail(r->context, "%%%s is not defined above", name);
}

void mlir_add_parameter(mlir_reader *r, const mlir_scope *scope, const char *name, hlo_shape shape,
                        int64_t number) {
    hlo_instruction *parameter = mlir_new_instruction(r, "parameter");
    parameter->origin.name = name;
    parameter->shape = shape;
    parameter->at = r->context->at;
    hlo_add(r->context, parameter, "parameter", number);
    mlir_define(r, scope, name, 0, hlo_append(r->module, scope->computation, parameter));
}

void mlir_parameter(mlir_reader *r, const mlir_scope *scope, int64_t number) {
    scanner *s = &r->s;
    scan_mark(s);
    const char *name = mlir_value_name(s);
    scan_expect(s, ":");
    mlir_add_parameter(r, scope, name, mlir_type(s), number);
    if (scan_peek(s) == '{')
        mlir_argument_attributes(r, number);
    mlir_location(r, scope->computation->instructions[scope->computation->count - 1]);
}

void mlir_parameters(mlir_reader *r, const mlir_scope *scope) {
    SCAN_FOREACH (&r->s, "(", ")")
        mlir_parameter(r, scope, scope->computation->count);
}

mlir_scope mlir_open_region(mlir_reader *r, const mlir_scope *outer, hlo_instruction *operation) {
    hlo_computation *region = hlo_computation_new(
        r->module, GRAPH_FORMAT(r->context, "the region of %s", operation->opcode));
    GRAPH_PUSH(r->context, operation->callees, operation->callee_count, region);
    return (mlir_scope){region, outer};
}

static void block_label(mlir_reader *r, const mlir_scope *scope) {
    if (!scan_accept(&r->s, "^"))
        return;
    scan_word(&r->s, "a block's name");
    if (scope && scan_peek(&r->s) == '(')
        mlir_parameters(r, scope);
    scan_expect(&r->s, ":");
}

void mlir_region(mlir_reader *r, const mlir_scope *scope) {
    scan_enter(&r->s);
    scan_expect(&r->s, "{");
    block_label(r, scope);
    while (!mlir_operation(r, scope))
        continue;
    scan_expect(&r->s, "}");
    scan_leave(&r->s);
}

static hlo_computation *new_function(mlir_reader *r, const char *name) {
    hlo_computation *function = hlo_computation_for(r->module, name, strlen(name), name);
    if (function->count > 0)
        graph_fail(r->context, "@%s is defined twice", name);
    if (!r->module->entry || strcmp(name, "main") == 0)
        r->module->entry = function;
    return function;
}

static void result_types(mlir_reader *r) {
    scanner *s = &r->s;
    if (scan_peek(s) != '(') {
        mlir_type(s);
        return;
    }
    int64_t number = 0;
    SCAN_FOREACH (s, "(", ")") {
        mlir_type(s);
        if (scan_peek(s) == '{')
            mlir_result_attributes(r, number);
        number++;
    }
}

static void finish_function(mlir_reader *r, hlo_computation *function) {
    function->signature = r->signature;
    r->signature = (hlo_signature){0};
}

static void note_devices(mlir_reader *r, const hlo_instruction *item) {
    const hlo_attribute *partitions = hlo_find(item, "mhlo.num_partitions");
    const hlo_attribute *replicas = hlo_find(item, "mhlo.num_replicas");
    const hlo_attribute *mesh = hlo_find(item, "mesh");
    if (partitions && partitions->count)
        r->module->partition_count = partitions->values[0];
    if (replicas && replicas->count)
        r->module->replica_count = replicas->values[0];
    if (mesh && mesh->text)
        GRAPH_PUSH(r->context, r->module->meshes, r->module->mesh_count, mesh->text);
}

/* sdy.mesh @name = <["x"=2]> {...} */
static void mesh(mlir_reader *r) {
    hlo_instruction item = {.opcode = "mesh"};
    mlir_symbol(&r->s);
    mlir_named_value(r, &item, "mesh");
    mlir_dictionary(r, &item);
    note_devices(r, &item);
}

/* func.func public @main(%arg0: type) -> types attributes {...} { ... } */
static void function(mlir_reader *r) {
    scanner *s = &r->s;
    if (scan_at_word(s))
        scan_word(s, "public or private");
    scan_mark(s);
    mlir_scope scope = {new_function(r, mlir_symbol(s)), NULL};
    mlir_parameters(r, &scope);
    if (scan_accept(s, "->"))
        result_types(r);
    if (scan_keyword(s, "attributes"))
        scan_skip_group(s);
    mlir_region(r, &scope);
    finish_function(r, scope.computation);
}

static void items(mlir_reader *r);

static void module_body(mlir_reader *r) {
    scan_enter(&r->s);
    scan_expect(&r->s, "{");
    block_label(r, NULL);
    items(r);
    scan_expect(&r->s, "}");
    scan_leave(&r->s);
}

/* module @name attributes {...} { ... } */
static void module(mlir_reader *r) {
    if (scan_peek(&r->s) == '@')
        r->module->name = mlir_symbol(&r->s);
    hlo_instruction item = {.opcode = "module"};
    if (scan_keyword(&r->s, "attributes"))
        mlir_dictionary(r, &item);
    note_devices(r, &item);
    module_body(r);
}

/* "builtin.module"() <{...}> ({ ... }) {...} : () -> (), or the same for a function or a mesh */
static void generic_item(mlir_reader *r) {
    scanner *s = &r->s;
    hlo_instruction *item = mlir_new_instruction(r, "function");
    const char *kind = scan_string(s, NULL);
    bool is_module = strcmp(kind, "builtin.module") == 0;
    scan_expect(s, "(");
    scan_expect(s, ")");
    mlir_dictionary(r, item);
    mlir_scope scope = {0};
    if (scan_accept(s, "(")) {
        if (is_module)
            module_body(r);
        else
            mlir_region(r, (scope = mlir_open_region(r, NULL, item), &scope));
        scan_expect(s, ")");
    }
    mlir_dictionary(r, item);
    scan_expect(s, ":");
    mlir_types(s);
    scan_expect(s, "->");
    mlir_types(s);

    const hlo_attribute *symbol = hlo_find(item, "sym_name");
    const char *name = symbol && symbol->text ? symbol->text : "";
    r->context->at = item->at;
    note_devices(r, item);
    if (is_module)
        r->module->name = name;
    if (scope.computation) { /* older MLIR gives the name only after the body */
        scope.computation->name = name;
        finish_function(r, scope.computation);
        *new_function(r, name) = *scope.computation;
    }
}

static void items(mlir_reader *r) {
    scanner *s = &r->s;
    while (scan_peek(s) && *s->at != '}') {
        if (*s->at == '#')
            mlir_alias(r);
        else if (*s->at == '"')
            generic_item(r);
        else if (scan_keyword(s, "module") || scan_keyword(s, "builtin.module"))
            module(r);
        else if (scan_keyword(s, "func.func"))
            function(r);
        else if (scan_keyword(s, "sdy.mesh"))
            mesh(r);
        else if (strncmp(s->at, "{-#", 3) == 0) /* resources, whose constants count as left out */
            scan_skip_group(s);
        else
            scan_expected(s, "a module or a function");
        mlir_location(r, NULL);
    }
}

hlo_module *hlo_read_stablehlo(graph_context *context) {
    mlir_reader r = {.s = scan_start(context, SCAN_MLIR),
                     .context = context,
                     .module = hlo_module_new(context),
                     .alias_names = graph_map_new(context)};
    r.module->format = "stablehlo";
    items(&r);
    scan_expect_end(&r.s);
    mlir_resolve_locations(&r);
    context->at = NULL;
    return r.module;
}
