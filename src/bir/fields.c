/* Names and formats the fields. */
#include "bir/fields.h"

#include "base/decimal.h"
#include "base/numeric.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NAMES(type) type##_names, COUNT_OF(type##_names)
#define HALVES(first, second) (const char *const[]){#first, #second}, 2
#define NO_NAMES NULL, 0
#define FIELD(key, member, type, names)                                                           \
    {#key, #member, offsetof(bir_attrs, member), sizeof((bir_attrs){0}.member), BIR_FIELD_##type, \
     names},
const bir_field bir_fields[] = {
#include "bir/fields.def"
};
const size_t bir_field_count = COUNT_OF(bir_fields);

const char *const bir_edge_names[] = {"Invalid", "Ordered", "Anti", "Output", "Flow"};
const char *const bir_space_names[] = {"DRAM", "SB", "PSUM", "REG"};

/* The fields that an opcode always has, and their keys there. */
static const struct own_field {
    bir_opcode opcode;
    size_t offset;
    const char *key;
} own_fields[] = {
    {BIR_OP_ACTIVATION, offsetof(bir_attrs, func), "func"},
    {BIR_OP_TENSOR_TENSOR, offsetof(bir_attrs, op0), "op"},
    {BIR_OP_TENSOR_REDUCE, offsetof(bir_attrs, op0), "op"},
    {BIR_OP_TENSOR_REDUCE, offsetof(bir_attrs, axis), "axis"},
    {BIR_OP_TENSOR_SCALAR_AFFINE_SELECT, offsetof(bir_attrs, op0), "compare_op"},
    {BIR_OP_DMA_COPY, offsetof(bir_attrs, op0), "cce_op"},
    {BIR_OP_COLLECTIVE_COMPUTE, offsetof(bir_attrs, op0), "op"},
    {BIR_OP_COLLECTIVE_COMPUTE, offsetof(bir_attrs, collective), "kind"},
    {BIR_OP_COLLECTIVE_SEND, offsetof(bir_attrs, number), "peer_id"},
    {BIR_OP_COLLECTIVE_RECV, offsetof(bir_attrs, number), "peer_id"},
    {BIR_OP_INLINE_ASM_BYTES, offsetof(bir_attrs, number), "latency_estimate"},
    {BIR_OP_LOAD_ACT_FUNC_SET, offsetof(bir_attrs, number), "act_func_set_id"},
    {BIR_OP_MATMULT_SPARSE, offsetof(bir_attrs, number), "compress_ratio"},
};

static const struct own_field *own_field_of(const bir_field *field, bir_opcode opcode) {
    for (size_t i = 0; i < COUNT_OF(own_fields); i++) {
        if (own_fields[i].opcode == opcode && own_fields[i].offset == field->offset)
            return &own_fields[i];
    }
    return NULL;
}

const char *bir_field_key(const bir_field *field, bir_opcode opcode) {
    const struct own_field *own = own_field_of(field, opcode);
    return own ? own->key : field->key;
}

bool bir_field_is_set(const bir_field *field, bir_opcode opcode, const bir_attrs *attrs) {
    static const unsigned char zeroes[sizeof(int64_t)];
    return memcmp((const char *)attrs + field->offset, zeroes, field->size) != 0 ||
           (opcode != BIR_OP_DMA_COPY && own_field_of(field, opcode));
}

void bir_format_real(buffer *out, double value) {
    if (!isfinite(value)) {
        buffer_add(out, isnan(value) ? "\"nan\"" : value < 0 ? "\"-inf\"" : "\"inf\"");
        return;
    }
    buffer_add(out, value == 0 && signbit(value) ? "-0.0" : decimal_exact(value).text);
}

void bir_field_format(buffer *out, const bir_field *field, const bir_attrs *attrs) {
    const void *value = (const char *)attrs + field->offset;
    const uint8_t *bytes = value;
    switch (field->type) {
    case BIR_FIELD_CHOICE:
        buffer_format(out, "\"%s\"", field->names[*bytes]);
        break;
    case BIR_FIELD_BYTE:
        buffer_format(out, "%u", *bytes);
        break;
    case BIR_FIELD_PAIR:
        buffer_format(out, "[%u,%u]", bytes[0], bytes[1]);
        break;
    case BIR_FIELD_COUNT:
        buffer_format(out, "%u", *(const uint32_t *)value);
        break;
    case BIR_FIELD_INTEGER:
        buffer_format(out, "%" PRId64, *(const int64_t *)value);
        break;
    case BIR_FIELD_REAL:
        bir_format_real(out, *(const double *)value);
        break;
    case BIR_FIELD_FLAG:
        buffer_add(out, *bytes ? "true" : "false");
        break;
    }
}
