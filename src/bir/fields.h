/* The plain fields of bir_attrs, by table. */
#ifndef TRNTUNE_BIR_FIELDS_H
#define TRNTUNE_BIR_FIELDS_H

#include "base/buffer.h"
#include "bir/program.h"

typedef enum bir_field_type {
    BIR_FIELD_CHOICE, /* uint8_t, with a name for each value */
    BIR_FIELD_BYTE,
    BIR_FIELD_PAIR,  /* uint8_t[2] */
    BIR_FIELD_COUNT, /* uint32_t */
    BIR_FIELD_INTEGER,
    BIR_FIELD_REAL,
    BIR_FIELD_FLAG
} bir_field_type;

typedef struct bir_field {
    const char *key, *member;
    size_t offset, size;
    bir_field_type type;
    const char *const *names;
    size_t name_count;
} bir_field;

/* In the order of fields.def. */
extern const bir_field bir_fields[];
extern const size_t bir_field_count;

extern const char *const bir_edge_names[BIR_EDGE_FLOW + 1];
extern const char *const bir_space_names[BIR_SPACE_COUNT];

/* Some opcodes have a key of their own for a field. */
const char *bir_field_key(const bir_field *field, bir_opcode opcode);

/* Whether it differs from its default, or the opcode means nothing without it. */
bool bir_field_is_set(const bir_field *field, bir_opcode opcode, const bir_attrs *attrs);

/* Appends the value as JSON. */
void bir_field_format(buffer *out, const bir_field *field, const bir_attrs *attrs);

/* Appends a JSON number that reads back exactly, or "inf", "-inf" or "nan" in quotes. */
void bir_format_real(buffer *out, double value);

#endif
