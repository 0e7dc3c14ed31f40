/* The state that the writer's parts share. */
#ifndef TRNTUNE_BIR_JSON_WRITER_H
#define TRNTUNE_BIR_JSON_WRITER_H

#include "base/json_emit.h"
#include "base/output.h"
#include "bir/program.h"

typedef struct writer {
    const bir_program *program;
    output *file;
    buffer text;
    /* Lists in program order. By block: its owner's next. By function: its first block, and its
     * first tensor. By tensor: the function's next. All count from 1. */
    uint32_t *next_block, *first_block, *first_tensor, *next_tensor;
    uint32_t *mentions; /* by source */
} writer;

#define PUT(literal) buffer_append(&state->text, literal, sizeof(literal) - 1)

static inline void put_integer(writer *state, int64_t value) {
    json_emit_integer(&state->text, value);
}

static inline void put_name(writer *state, const char *name) {
    json_emit_string(&state->text, name);
}

static inline void put_string(writer *state, uint32_t string) {
    put_name(state, bir_string(state->program, string));
}

/* write_values.c */
void put_count(writer *state, const char *key, int64_t value); /* leaves out a 0 */
void put_integers(writer *state, const int64_t *values, size_t count);
void put_line(writer *state, bool is_first); /* starts the next item of a list */
void put_expr(writer *state, bir_expr expr);
void put_source(writer *state, uint32_t id, int depth); /* the keys of a `debug` object */

/* write_tensor.c. Names repeat, so each gets its number. The closing quote is left to the caller.
 */
void open_tensor_name(writer *state, uint32_t id);
void put_allocation(writer *state, uint32_t id);

/* write_instr.c and write.c. Each returns the instruction after what it wrote. */
uint32_t put_instr(writer *state, uint32_t id);
void put_block(writer *state, const bir_block *block);
uint32_t put_blocks(writer *state, uint32_t first);

#endif
