/* Appending to a program.
 *
 *     bir_begin_function(program, "sg0000", 0);
 *     uint32_t tile = bir_add_tile(program, "x", BIR_SBUF, BIR_FLOAT32, 128, 512);
 *     bir_operand operands[] = {bir_whole(program, tile), bir_immediate(0)};
 *     bir_add_instr(program, (bir_instr){.opcode = BIR_OP_MEMSET, .out_count = 1, .in_count = 1},
 *                   operands);
 *     bir_end_block(program);
 *     return bir_built(program, error);
 *
 * No call fails by itself. Lack of memory or a broken limit is noted in the program, the call
 * returns id 0, and bir_built reports it. */
#ifndef TRNTUNE_BIR_BUILD_H
#define TRNTUNE_BIR_BUILD_H

#include "bir/program.h"

bool bir_built(const bir_program *program, trn_error *error);

uint32_t bir_add_string(bir_program *program, const char *string);
uint32_t bir_add_list(bir_program *program, const int64_t *values, size_t count);
uint32_t bir_add_attrs(bir_program *program, const bir_attrs *attrs);
uint32_t bir_add_source(bir_program *program, bir_source source);

/* `extras`, which may be NULL, gives the offset_expr and the index fields. */
uint32_t bir_add_pattern(bir_program *program, const bir_dim *dims, size_t rank,
                         const bir_pattern *extras);

/* A site stands for a place in the source that declares tiles, whatever they are called. */
static inline uint32_t bir_new_site(bir_program *program) {
    return ++program->site_count;
}

/* A tensor whose site is 0 gets one of its own. So a copy of a tensor shares the original's. */
uint32_t bir_add_tensor(bir_program *program, bir_tensor tensor);

/* A tile of `elements` in each partition, and a row-major tensor in DRAM, in the last function. */
uint32_t bir_add_tile(bir_program *program, const char *name, bir_space space, bir_dtype dtype,
                      uint32_t partitions, int64_t elements);
uint32_t bir_add_dram(bir_program *program, const char *name, bir_dtype dtype, const int64_t *shape,
                      size_t rank);

/* An access in the tensor's own dtype. */
bir_operand bir_access(const bir_program *program, uint32_t tensor, int64_t offset,
                       uint32_t pattern);
bir_operand bir_whole(bir_program *program, uint32_t tensor);

static inline bir_operand bir_immediate(double value) {
    return (bir_operand){.kind = BIR_IMMEDIATE, .dtype = BIR_FLOAT32, .value = value};
}

static inline bir_operand bir_expression(bir_expr expr) {
    return (bir_operand){.kind = BIR_EXPRESSION, .dtype = BIR_INT32, .expr = expr};
}

/* Appends to the open block. `operands` holds the outs, the ins and the indices, and lies outside
 * the program. The instruction's block, first_operand and edges are filled in here. */
uint32_t bir_add_instr(bir_program *program, bir_instr instr, const bir_operand *operands);

/* Adds an edge to the last instruction. Of two from one producer, the stronger is kept. */
void bir_add_edge(bir_program *program, uint32_t producer, bir_edge_kind kind);

/* Starts a fresh instance of `tensor` here. A tensor that is never declared has one instance. */
void bir_declare(bir_program *program, uint32_t tensor, uint32_t source);

/* Adds a function and opens its first block. */
uint32_t bir_begin_function(bir_program *program, const char *name, uint32_t core);

/* Opens a block of the last function; `owner` is the instruction that holds it, or BIR_NONE. */
uint32_t bir_begin_block(bir_program *program, uint32_t name, uint32_t owner);

/* Adds a Loop over range(lower, upper, step) and opens its body. Returns the loop's index. */
bir_expr bir_begin_loop(bir_program *program, const char *index_name, bir_expr lower,
                        bir_expr upper, int64_t step, uint32_t source);

/* Closes the open block, and reopens the one around it. */
void bir_end_block(bir_program *program);

#endif
