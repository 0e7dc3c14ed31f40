/* Putting an HLO module together, for the readers. */
#include "graph/hlo/module.h"

#include "base/limits.h"
#include "graph/scalar.h"

#include <stdlib.h>
#include <string.h>

hlo_module *hlo_module_new(graph_context *context) {
    hlo_module *module = GRAPH_NEW(context, hlo_module, 1);
    module->context = context;
    module->computation_keys = graph_map_new(context);
    module->instruction_keys = graph_map_new(context);
    return module;
}

hlo_computation *hlo_computation_new(hlo_module *module, const char *name) {
    hlo_computation *computation = GRAPH_NEW(module->context, hlo_computation, 1);
    computation->name = name;
    computation->number = module->computation_count;
    GRAPH_PUSH(module->context, module->computations, module->computation_count, computation);
    return computation;
}

hlo_computation *hlo_computation_for(hlo_module *module, const void *key, size_t size,
                                     const char *name) {
    uint32_t *number = graph_map_slot(module->computation_keys, 0, key, size);
    if (*number == GRAPH_NONE)
        *number = hlo_computation_new(module, name)->number;
    return module->computations[*number];
}

uint32_t hlo_append(hlo_module *module, hlo_computation *computation,
                    hlo_instruction *instruction) {
    if (computation->count == LIMIT_GRAPH_NODES)
        graph_fail(module->context, "the graph has more than %d nodes", LIMIT_GRAPH_NODES);
    GRAPH_PUSH(module->context, computation->instructions, computation->count, instruction);
    return computation->count - 1;
}

uint32_t *hlo_instruction_slot(hlo_module *module, const hlo_computation *computation,
                               const void *key, size_t size) {
    return graph_map_slot(module->instruction_keys, computation->number, key, size);
}

static bool is_id(int64_t id, size_t count) {
    return id >= 1 && (uint64_t)id <= count;
}

void hlo_resolve_stack_frame(const hlo_module *module, int64_t frame, graph_origin *origin) {
    if (!is_id(frame, module->frame_count) ||
        !is_id(module->frame_locations[frame - 1], module->location_count))
        return;
    hlo_file_location location = module->locations[module->frame_locations[frame - 1] - 1];
    if (!is_id(location.file, module->file_count))
        return;
    origin->source_file = module->files[location.file - 1];
    origin->source_line = (int)location.line;
}

hlo_shape hlo_shape_of_type(graph_context *context, const char *type) {
    if (strcmp(type, "token") == 0)
        return (hlo_shape){.kind = HLO_TOKEN};
    graph_type known = graph_type_find(type);
    if (known == GRAPH_TYPE_COUNT)
        return (hlo_shape){.kind = HLO_UNSUPPORTED,
                           .why = GRAPH_FORMAT(context, "the element type '%s'", type)};
    return (hlo_shape){.kind = HLO_ARRAY, .array.type = known};
}

void hlo_shape_add_dimension(hlo_shape *shape, int64_t size) {
    if (shape->kind != HLO_ARRAY)
        return;
    if (size < 0)
        *shape = (hlo_shape){.kind = HLO_UNSUPPORTED, .why = "a negative size"};
    else if (shape->array.rank == GRAPH_MAX_RANK)
        *shape = (hlo_shape){.kind = HLO_UNSUPPORTED, .why = "an array of more than 8 dimensions"};
    else
        shape->array.dims[shape->array.rank++] = size;
}

void hlo_shape_set_dynamic(hlo_shape *shape) {
    *shape = (hlo_shape){.kind = HLO_UNSUPPORTED, .why = "a size that is known only at run time"};
}

const hlo_attribute *hlo_find(const hlo_instruction *instruction, const char *name) {
    const hlo_attribute *attribute = instruction->attributes;
    while (attribute && strcmp(attribute->name, name) != 0)
        attribute = attribute->next;
    return attribute;
}

static hlo_attribute *attribute_for(graph_context *context, hlo_instruction *instruction,
                                    const char *name) {
    hlo_attribute **link = &instruction->attributes;
    for (int count = 0; *link && strcmp((*link)->name, name) != 0; link = &(*link)->next)
        if (++count == LIMIT_NESTING)
            graph_fail(context, "an instruction has more than %d attributes", LIMIT_NESTING);
    if (!*link) {
        *link = GRAPH_NEW(context, hlo_attribute, 1);
        (*link)->name = name;
    }
    return *link;
}

void hlo_set_text(graph_context *context, hlo_instruction *instruction, const char *name,
                  const char *text) {
    attribute_for(context, instruction, name)->text = text;
}

void hlo_set_frontend_attribute(hlo_module *module, hlo_instruction *instruction, const char *name,
                                const char *text) {
    if (strcmp(name, "xla.sdy.meshes") == 0)
        GRAPH_PUSH(module->context, module->meshes, module->mesh_count, text);
    else if (strcmp(name, "xla.sdy.sharding") == 0)
        hlo_set_text(module->context, instruction, name + strlen("xla."), text);
    else if (strcmp(name, "xla.sdy.in_shardings") == 0 ||
             strcmp(name, "xla.sdy.out_shardings") == 0)
        hlo_set_text(module->context, instruction, name + strlen("xla.sdy."), text);
}

void hlo_add(graph_context *context, hlo_instruction *instruction, const char *name,
             int64_t value) {
    hlo_attribute *attribute = attribute_for(context, instruction, name);
    GRAPH_PUSH(context, attribute->values, attribute->count, value);
}

void hlo_add_element(graph_context *context, hlo_instruction *constant, uint64_t bits) {
    graph_type type = constant->shape.array.type;
    size_t count = constant->literal_count;
    if (graph_type_is_long(type))
        GRAPH_PUSH(context, constant->long_literal, count, bits);
    GRAPH_PUSH(context, constant->literal, constant->literal_count, graph_from_bits(type, bits));
}

void hlo_scan_element(scanner *s, hlo_instruction *constant) {
    graph_type type = constant->shape.array.type;
    const char *start = scan_mark(s);
    double value = scan_keyword(s, "true") ? 1 : scan_keyword(s, "false") ? 0 : scan_number(s);
    value = graph_round(type, value);
    if (!graph_type_is_long(type)) {
        GRAPH_PUSH(s->context, constant->literal, constant->literal_count, value);
        return;
    }
    char *end;
    uint64_t digits =
        type == GRAPH_S64 ? (uint64_t)strtoll(start, &end, 10) : strtoull(start, &end, 10);
    hlo_add_element(s->context, constant, end == s->at ? digits : graph_to_bits(type, value));
}
