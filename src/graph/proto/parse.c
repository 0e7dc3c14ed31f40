/* Reads an HloModuleProto, binary or in text format, alone or inside an HloProto. */
#include "base/limits.h"
#include "graph/proto/instruction.h"
#include "graph/proto/sharding.h"
#include "graph/proto/text_format.h"
#include "graph/scanner.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
    graph_context *context;
    hlo_module *module;
    proto_encoding encoding;
    size_t instructions_read;
} proto_reader;

static void *allocate(void *context, size_t size) {
    return GRAPH_NEW((graph_context *)context, char, size);
}

static void release(void *context, void *memory) {
    (void)context, (void)memory; /* scratch memory goes all at once */
}

/* NULL if the bytes are no such message. */
static const void *unpack(graph_context *context, const ProtobufCMessageDescriptor *descriptor,
                          const uint8_t *bytes, size_t size) {
    ProtobufCAllocator allocator = {allocate, release, context};
    return protobuf_c_message_unpack(descriptor, &allocator, size, bytes);
}

static const char *type_name(graph_context *context, Hlopb__Type type) {
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&hlopb__type__descriptor, (int)type);
    if (!value)
        return GRAPH_FORMAT(context, "number %d", (int)type);
    char *name = GRAPH_COPY(context, value->name, strlen(value->name));
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static hlo_shape read_shape(graph_context *context, const Hlopb__Shape *from, int depth) {
    if (!from)
        graph_fail(context, "a shape is missing or damaged");
    if (depth > LIMIT_NESTING)
        graph_fail(context, "tuples are nested more than %d deep", LIMIT_NESTING);
    hlo_shape shape = {.kind = HLO_TUPLE};
    if (from->element_type == HLOPB__TYPE__TUPLE) {
        for (size_t i = 0; i < from->n_tuple_shapes; i++) {
            const Hlopb__Shape *element =
                unpack(context, &hlopb__shape__descriptor, from->tuple_shapes[i].data,
                       from->tuple_shapes[i].len);
            GRAPH_PUSH(context, shape.elements, shape.count,
                       read_shape(context, element, depth + 1));
        }
        return shape;
    }
    shape = hlo_shape_of_type(context, type_name(context, from->element_type));
    for (size_t i = 0; i < from->n_dimensions; i++)
        hlo_shape_add_dimension(&shape, from->dimensions[i]);
    for (size_t i = 0; i < from->n_is_dynamic_dimension; i++)
        if (from->is_dynamic_dimension[i])
            hlo_shape_set_dynamic(&shape);
    int rank = shape.array.rank;
    if (rank > 1 && from->layout && from->layout->n_minor_to_major == (size_t)rank) {
        graph_dims layout = {.count = rank};
        memcpy(layout.at, from->layout->minor_to_major, (size_t)rank * sizeof(int64_t));
        shape.layout = GRAPH_COPY(context, &layout, sizeof layout);
    }
    return shape;
}

/* Newer XLA keeps the computation's id in an instruction id's upper half, but not everywhere. */
static uint32_t *instruction_slot(proto_reader *r, const hlo_computation *computation, int64_t id) {
    return hlo_instruction_slot(r->module, computation, &(uint32_t){(uint32_t)id},
                                sizeof(uint32_t));
}

static hlo_computation *computation_for(proto_reader *r, int64_t id) {
    return hlo_computation_for(r->module, &id, sizeof id,
                               GRAPH_FORMAT(r->context, "number %" PRId64, id));
}

static uint32_t find_instruction(proto_reader *r, const hlo_computation *computation, int64_t id) {
    uint32_t index = *instruction_slot(r, computation, id);
    if (index == GRAPH_NONE)
        graph_fail(r->context, "no earlier instruction of '%s' has the id %" PRId64,
                   computation->name, id);
    return index;
}

static void read_origin(proto_reader *r, const Hlopb__Instruction *from, hlo_instruction *to) {
    if (r->instructions_read < r->encoding.place_count) {
        proto_place place = r->encoding.places[r->instructions_read++];
        r->context->at = to->at = place.at;
        to->origin.line = place.line;
    }
    r->context->subject = to->origin.name = from->name;
    const Hlopb__Metadata *metadata = from->metadata;
    if (metadata) {
        to->origin.op_name = *metadata->op_name ? metadata->op_name : metadata->op_type;
        to->origin.source_file = metadata->source_file;
        to->origin.source_line = metadata->source_line;
        to->stack_frame = metadata->stack_frame_id;
    }
}

static void read_instruction(proto_reader *r, const Hlopb__Instruction *from,
                             hlo_computation *computation) {
    graph_context *context = r->context;
    hlo_instruction *to = GRAPH_NEW(context, hlo_instruction, 1);
    read_origin(r, from, to);
    to->opcode = from->opcode;
    to->shape = read_shape(context, from->shape, 0);
    for (size_t i = 0; i < from->n_operand_ids; i++)
        GRAPH_PUSH(context, to->operands, to->operand_count,
                   find_instruction(r, computation, from->operand_ids[i]));
    for (size_t i = 0; i < from->n_called_computation_ids; i++)
        GRAPH_PUSH(context, to->callees, to->callee_count,
                   computation_for(r, from->called_computation_ids[i]));
    proto_read_attributes(context, from, to);
    proto_read_sharding(context, from->sharding, to);
    proto_read_frontend_attributes(r->module, from->frontend_attributes, to);
    to->is_elided = !from->literal;
    if (from->literal && to->shape.kind == HLO_ARRAY)
        proto_read_literal(context, from->literal, to);

    uint32_t *index = instruction_slot(r, computation, from->id);
    if (*index != GRAPH_NONE)
        graph_fail(context, "the id %" PRId64 " is used twice", from->id);
    *index = hlo_append(r->module, computation, to);
    context->subject = NULL;
}

static void read_stack_frames(hlo_module *module, const Hlopb__StackFrames *from) {
    module->files = (const char **)from->file_names;
    module->file_count = from->n_file_names;
    for (size_t i = 0; i < from->n_file_locations; i++)
        GRAPH_PUSH(module->context, module->locations, module->location_count,
                   {from->file_locations[i]->file_name_id, from->file_locations[i]->line});
    for (size_t i = 0; i < from->n_stack_frames; i++)
        GRAPH_PUSH(module->context, module->frame_locations, module->frame_count,
                   from->stack_frames[i]->file_location_id);
}

static graph_dims tuple_path(graph_context *context, const int64_t *indices, size_t count) {
    if (count > GRAPH_MAX_RANK)
        graph_fail(context, "a donated array lies in more than %d tuples", GRAPH_MAX_RANK);
    graph_dims path = {0};
    for (; (size_t)path.count < count; path.count++)
        path.at[path.count] = indices[path.count];
    return path;
}

static void read_donations(hlo_module *module, const Hlopb__Module *from) {
    graph_context *context = module->context;
    for (size_t i = 0; from->input_output_alias && i < from->input_output_alias->n_entries; i++) {
        const Hlopb__Aliases__Entry *entry = from->input_output_alias->entries[i];
        GRAPH_PUSH(
            context, module->donations, module->donation_count,
            {entry->parameter_number,
             tuple_path(context, entry->parameter_shape_index, entry->n_parameter_shape_index),
             tuple_path(context, entry->output_shape_index, entry->n_output_shape_index),
             .names_output = true});
    }
    for (size_t i = 0; from->buffer_donor && i < from->buffer_donor->n_entries; i++) {
        const Hlopb__Donors__Entry *entry = from->buffer_donor->entries[i];
        GRAPH_PUSH(context, module->donations, module->donation_count,
                   {.parameter = entry->parameter_number,
                    .element = tuple_path(context, entry->parameter_shape_index,
                                          entry->n_parameter_shape_index)});
    }
}

/* False if the bytes end first. */
static bool read_varint(proto_encoding encoding, size_t *at, uint64_t *value) {
    *value = 0;
    for (int shift = 0; *at < encoding.size && shift < 64; shift += 7) {
        *value |= (uint64_t)(encoding.bytes[*at] & 0x7F) << shift;
        if (encoding.bytes[(*at)++] < 0x80)
            return true;
    }
    return false;
}

/* protobuf-c gives no reason, so this walks the outermost fields. All of a module's are integers
 * or have a length, and it opens with its name. */
_Noreturn static void refuse(graph_context *context, proto_encoding encoding) {
    enum { WIRE_INTEGER = 0, WIRE_LENGTH = 2 };
    if (encoding.bytes != (const uint8_t *)context->text)
        graph_fail(context, "not an HLO module: the file is no HloModuleProto, or is cut short");
    if (context->text[0] != '\n')
        graph_fail(context, "not an HLO module: the file is binary but no HloModuleProto");
    for (size_t at = 0, start = 0; at < encoding.size; start = at) {
        uint64_t tag, value = 0;
        bool is_whole = read_varint(encoding, &at, &tag) && read_varint(encoding, &at, &value);
        if (is_whole && tag % 8 != WIRE_INTEGER && tag % 8 != WIRE_LENGTH)
            graph_fail(context, "the protobuf is damaged by byte %zu; was it saved as text?",
                       start);
        uint64_t length = tag % 8 == WIRE_LENGTH ? value : 0;
        if (!is_whole || length > encoding.size - at)
            graph_fail(context,
                       "the protobuf is cut short at byte %zu, in a field that begins at byte %zu",
                       encoding.size, start);
        at += length;
    }
    graph_fail(context, "the protobuf is no HloModuleProto, or is damaged or cut short");
}

static hlo_module *read_module(graph_context *context, proto_encoding encoding) {
    const Hlopb__Dump *dump =
        unpack(context, &hlopb__dump__descriptor, encoding.bytes, encoding.size);
    const Hlopb__Module *from = dump ? dump->hlo_module : NULL;
    if (!from || !from->n_computations)
        from = unpack(context, &hlopb__module__descriptor, encoding.bytes, encoding.size);
    if (!from || !from->n_computations)
        refuse(context, encoding);
    proto_reader r = {context, hlo_module_new(context), encoding, 0};
    r.module->name = from->name;
    r.module->format = "protobuf";
    proto_read_frontend_attributes(r.module, from->frontend_attributes, &(hlo_instruction){0});
    r.module->entry = computation_for(&r, from->entry_computation_id);
    read_donations(r.module, from);
    if (from->stack_frame_index)
        read_stack_frames(r.module, from->stack_frame_index);
    for (size_t i = 0; i < from->n_computations; i++) {
        const Hlopb__Computation *body = from->computations[i];
        hlo_computation *computation = computation_for(&r, body->id);
        if (computation->count > 0)
            graph_fail(context, "two computations have the id %" PRId64, body->id);
        computation->name = body->name;
        for (size_t j = 0; j < body->n_instructions; j++)
            read_instruction(&r, body->instructions[j], computation);
        computation->root = find_instruction(&r, computation, body->root_id);
        if (!r.module->entry->count && strcmp(body->name, from->entry_computation_name) == 0 &&
            !from->entry_computation_id)
            r.module->entry = computation;
    }
    context->at = NULL;
    return r.module;
}

hlo_module *hlo_read_proto(graph_context *context) {
    if (context->size > INT32_MAX)
        graph_fail(context, "the file is binary, and too large to be a protobuf message");
    return read_module(
        context, (proto_encoding){.bytes = (const uint8_t *)context->text, .size = context->size});
}

hlo_module *hlo_read_proto_text(graph_context *context) {
    scanner s = scan_start(context, SCAN_PROTO);
    const ProtobufCMessageDescriptor *root =
        scan_keyword(&s, "hlo_module") ? &hlopb__dump__descriptor : &hlopb__module__descriptor;
    return read_module(context, proto_encode_text(context, root, &hlopb__instruction__descriptor));
}
