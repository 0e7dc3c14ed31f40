/* Reads HLO text. The functions are named for the grammar:
 *
 *   module      = ["HloModule" name attributes] {table} {computation}
 *   computation = ["ENTRY"] name [signature] "{" {instruction} "}" attributes
 *   instruction = ["ROOT"] name "=" shape opcode "(" operands ")" attributes
 *   shape       = "(" [shape {"," shape}] ")" | type "[" sizes "]" [layout] */
#include "graph/scalar.h"
#include "graph/text/attributes.h"

#include <ctype.h>
#include <string.h>

/* After a shape, a brace may instead open a computation's body. */
static bool at_layout(scanner *s) {
    if (scan_peek(s) != '{')
        return false;
    scanner ahead = *s;
    ahead.at++;
    char next = scan_peek(&ahead);
    return isdigit((unsigned char)next) || next == ':' || next == '}';
}

/* {1,0} or {1,0:T(8,128)S(1)}. NULL for row-major. */
static const graph_dims *layout(scanner *s) {
    scanner order = *s;
    scan_skip_group(s);
    graph_dims dims = {0};
    bool is_row_major = true;
    for (order.at++; scan_at_number(&order) && dims.count < GRAPH_MAX_RANK;
         scan_accept(&order, ","))
        dims.at[dims.count++] = scan_integer(&order);
    for (int i = 0; i < dims.count; i++)
        is_row_major = is_row_major && dims.at[i] == dims.count - 1 - i;
    return is_row_major ? NULL : GRAPH_COPY(s->context, &dims, sizeof dims);
}

static hlo_shape shape(scanner *s) {
    hlo_shape result = {.kind = HLO_TUPLE};
    if (scan_peek(s) == '(') {
        scan_enter(s);
        SCAN_FOREACH (s, "(", ")")
            GRAPH_PUSH(s->context, result.elements, result.count, shape(s));
        scan_leave(s);
        return result;
    }
    result = hlo_shape_of_type(s->context, scan_word(s, "a shape, such as f32[2,3]"));
    if (scan_peek(s) != '[')
        scan_expected(s, "the '[' of a shape, such as f32[2,3]");
    SCAN_FOREACH (s, "[", "]") {
        if (scan_accept(s, "<=") || scan_peek(s) == '?')
            hlo_shape_set_dynamic(&result);
        if (!scan_accept(s, "?"))
            hlo_shape_add_dimension(&result, scan_integer(s));
    }
    if (at_layout(s))
        result.layout = layout(s);
    return result;
}

/* One level of braces for each dimension. */
static void literal(scanner *s, hlo_instruction *constant, int dimension) {
    const graph_shape *array = &constant->shape.array;
    if (dimension == array->rank) {
        hlo_scan_element(s, constant);
        return;
    }
    const char *start = scan_mark(s);
    int64_t count = 0;
    SCAN_FOREACH (s, "{", "}") {
        constant->is_elided |= scan_accept(s, "...");
        if (!constant->is_elided)
            literal(s, constant, dimension + 1);
        count++;
    }
    s->context->at = start;
    if (count != array->dims[dimension] && !constant->is_elided)
        graph_fail(s->context, "these braces hold %lld elements, but dimension %d of %s has %lld",
                   (long long)count, dimension, graph_describe_shape(s->context, array),
                   (long long)array->dims[dimension]);
}

/* Older dumps put each operand's shape before it. */
static uint32_t operand(scanner *s, hlo_module *module, hlo_computation *computation) {
    scanner start = *s;
    if (scan_peek(s) == '(' || (hlo_text_name(s, "an operand"), *s->at == '[')) {
        *s = start;
        shape(s);
    } else {
        *s = start;
    }
    scan_mark(s);
    const char *name = hlo_text_name(s, "an operand");
    uint32_t index = *hlo_instruction_slot(module, computation, name, strlen(name));
    if (index == GRAPH_NONE && !scan_peek(s))
        scan_expected(s, "')'");
    if (index == GRAPH_NONE)
        graph_fail(s->context, "'%s' is not defined above, in '%s'", name, computation->name);
    return index;
}

static void operands(scanner *s, hlo_module *module, hlo_computation *computation,
                     hlo_instruction *instruction) {
    if (strcmp(instruction->opcode, "parameter") == 0) {
        scan_expect(s, "(");
        hlo_add(s->context, instruction, "parameter", scan_integer(s));
        scan_expect(s, ")");
    } else if (strcmp(instruction->opcode, "constant") != 0) {
        SCAN_FOREACH (s, "(", ")")
            GRAPH_PUSH(s->context, instruction->operands, instruction->operand_count,
                       operand(s, module, computation));
    } else if (instruction->shape.kind == HLO_ARRAY) {
        scan_expect(s, "(");
        literal(s, instruction, 0);
        scan_expect(s, ")");
    } else {
        scan_skip_group(s);
        if (instruction->shape.kind == HLO_TUPLE)
            instruction->shape = (hlo_shape){.kind = HLO_UNSUPPORTED, .why = "a constant tuple"};
    }
}

static uint32_t instruction(scanner *s, hlo_module *module, hlo_computation *computation) {
    hlo_instruction *result = GRAPH_NEW(s->context, hlo_instruction, 1);
    result->origin.line = scan_line(s);
    const char *start = s->at;
    const char *name = result->origin.name = hlo_text_name(s, "an instruction or '}'");
    scan_expect(s, "=");
    result->shape = shape(s);
    result->at = scan_mark(s);
    result->opcode = scan_word(s, "an opcode");
    operands(s, module, computation, result);
    hlo_text_attributes(s, module, result);

    s->context->at = start;
    uint32_t *index = hlo_instruction_slot(module, computation, name, strlen(name));
    if (*index != GRAPH_NONE)
        graph_fail(s->context, "'%s' is defined twice", name);
    return *index = hlo_append(module, computation, result);
}

static hlo_computation *computation(scanner *s, hlo_module *module) {
    scan_mark(s);
    const char *name = hlo_text_name(s, "a computation");
    hlo_computation *result = hlo_computation_for(module, name, strlen(name), name);
    if (result->count > 0)
        graph_fail(s->context, "'%s' is defined twice", name);
    if (scan_peek(s) == '(') {
        scan_skip_group(s);
        scan_expect(s, "->");
        shape(s);
    }
    scan_expect(s, "{");
    bool has_root = false;
    do {
        scan_mark(s);
        bool is_root = scan_keyword(s, "ROOT");
        if (is_root && has_root)
            graph_fail(s->context, "'%s' has a ROOT already", name);
        uint32_t index = instruction(s, module, result);
        result->root = has_root ? result->root : index; /* with no ROOT, the last */
        has_root |= is_root;
    } while (!scan_accept(s, "}"));
    hlo_text_attributes(s, module, &(hlo_instruction){0});
    return result;
}

/* {name=1 other=2} */
static hlo_instruction table_row(scanner *s) {
    hlo_instruction row = {0};
    scan_expect(s, "{");
    while (!scan_accept(s, "}")) {
        const char *name = scan_word(s, "a field or '}'");
        scan_expect(s, "=");
        hlo_add(s->context, &row, name, scan_integer(s));
    }
    return row;
}

static int64_t field(const hlo_instruction *row, const char *name) {
    const hlo_attribute *attribute = hlo_find(row, name);
    return attribute && attribute->count ? attribute->values[0] : 0;
}

/* Each row starts with its id, and the ids count up from 1. */
static bool next_row(scanner *s) {
    return scan_at_number(s) && (scan_integer(s), true);
}

static void stack_frame_tables(scanner *s, hlo_module *module) {
    if (scan_keyword(s, "FileNames"))
        while (next_row(s))
            GRAPH_PUSH(s->context, module->files, module->file_count, scan_string(s, NULL));
    if (scan_keyword(s, "FunctionNames"))
        while (next_row(s))
            scan_string(s, NULL);
    if (scan_keyword(s, "FileLocations"))
        while (next_row(s)) {
            hlo_instruction row = table_row(s);
            GRAPH_PUSH(s->context, module->locations, module->location_count,
                       {field(&row, "file_name_id"), field(&row, "line")});
        }
    if (scan_keyword(s, "StackFrames"))
        while (next_row(s)) {
            hlo_instruction row = table_row(s);
            GRAPH_PUSH(s->context, module->frame_locations, module->frame_count,
                       field(&row, "file_location_id"));
        }
}

hlo_module *hlo_read_text(graph_context *context) {
    scanner s = scan_start(context, SCAN_HLO);
    hlo_module *module = hlo_module_new(context);
    module->format = "text";
    bool has_signature = false, has_entry = false;
    if (scan_keyword(&s, "HloModule")) {
        module->name = hlo_text_name(&s, "the module's name");
        hlo_instruction header = {0};
        hlo_text_attributes(&s, module, &header);
        has_signature = hlo_find(&header, "entry_computation_layout");
        module->replica_count = field(&header, "replica_count");
        module->partition_count = field(&header, "num_partitions");
    }
    stack_frame_tables(&s, module);
    do {
        scan_mark(&s);
        bool is_entry = scan_keyword(&s, "ENTRY");
        if (is_entry && has_entry)
            graph_fail(context, "the module has an ENTRY already");
        hlo_computation *read = computation(&s, module);
        module->entry = has_entry ? module->entry : read;
        has_entry |= is_entry;
    } while (scan_peek(&s));
    scan_expect_end(&s);
    /* Text written by hand may leave ENTRY out, but a dump that lacks it was cut short. */
    if (!has_entry && (has_signature || module->computation_count > 1))
        scan_expected(&s, "the ENTRY computation");
    return module;
}
