/* Appends to a program's arrays and tables, within their limits. */
#include "bir/build.h"

#include "base/limits.h"
#include "bir/expr.h"

#include <string.h>

enum { MOST_PATTERNS = 1 << 24 };

static const char no_memory[] = "out of memory";

bool bir_built(const bir_program *program, trn_error *error) {
    return !program->failure || error_set(error, "%s", program->failure);
}

uint32_t bir_add_string(bir_program *program, const char *string) {
    return bir_intern(program, &program->strings, string, strlen(string));
}

uint32_t bir_add_list(bir_program *program, const int64_t *values, size_t count) {
    return bir_intern(program, &program->data, values, count * sizeof *values);
}

uint32_t bir_add_attrs(bir_program *program, const bir_attrs *attrs) {
    return bir_intern(program, &program->attrs, attrs, sizeof *attrs);
}

uint32_t bir_add_source(bir_program *program, bir_source source) {
    return bir_intern(program, &program->sources, &source, sizeof source);
}

static int64_t run_of(const bir_dim *dims, size_t rank) {
    int64_t run = 1;
    for (size_t i = rank; i-- > 1;) {
        if (dims[i].count < 1 || (dims[i].count > 1 && dims[i].step != run) ||
            __builtin_mul_overflow(run, dims[i].count, &run))
            return 0;
    }
    return run;
}

uint32_t bir_add_pattern(bir_program *program, const bir_dim *dims, size_t rank,
                         const bir_pattern *extras) {
    if (rank == 0 || rank > BIR_MAX_RANK)
        return bir_fail(program, "an access pattern must have 1 to 8 dimensions");
    bir_pattern header = extras ? *extras : (bir_pattern){0};
    header.rank = (uint8_t)rank;
    header.partitions = dims[0].count;
    header.elements = 1;
    header.run = run_of(dims, rank);
    header.symbolic = header.offset_expr != 0;
    for (size_t i = 0; i < rank; i++) {
        header.symbolic |= dims[i].count_expr != 0;
        if (i > 0 && __builtin_mul_overflow(header.elements, dims[i].count, &header.elements))
            return bir_fail(program, "an access pattern has too many elements");
    }
    unsigned char bytes[sizeof header + BIR_MAX_RANK * sizeof *dims];
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, dims, rank * sizeof *dims);
    uint32_t id =
        bir_intern(program, &program->patterns, bytes, sizeof header + rank * sizeof *dims);
    return id < MOST_PATTERNS ? id : bir_fail(program, "more than 16 M distinct access patterns");
}

uint32_t bir_add_tensor(bir_program *program, bir_tensor tensor) {
    tensor.site = tensor.site ? tensor.site : bir_new_site(program);
    if (program->tensors.count >= BIR_NONE || !VEC_PUSH(&program->tensors, tensor))
        return bir_fail(program, no_memory);
    return (uint32_t)program->tensors.count - 1;
}

static uint32_t last_function(const bir_program *program) {
    return program->functions.count ? (uint32_t)program->functions.count - 1 : 0;
}

uint32_t bir_add_tile(bir_program *program, const char *name, bir_space space, bir_dtype dtype,
                      uint32_t partitions, int64_t elements) {
    bir_tensor tile = {
        .name = bir_add_string(program, name),
        .function = last_function(program),
        .space = space,
        .dtype = dtype,
        .partitions = partitions,
        .partition_bytes = (uint64_t)elements * bir_dtypes[dtype].bytes,
    };
    return bir_add_tensor(program, tile);
}

uint32_t bir_add_dram(bir_program *program, const char *name, bir_dtype dtype, const int64_t *shape,
                      size_t rank) {
    int64_t bytes = bir_dtypes[dtype].bytes;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] < 0 || __builtin_mul_overflow(bytes, shape[i], &bytes))
            return bir_fail(program, "a tensor's size is negative or too large");
    }
    uint32_t id = bir_add_tile(program, name, BIR_DRAM, dtype, 1, bytes / bir_dtypes[dtype].bytes);
    program->tensors.items[id].shape = bir_add_list(program, shape, rank);
    return id;
}

bir_operand bir_access(const bir_program *program, uint32_t tensor, int64_t offset,
                       uint32_t pattern) {
    return (bir_operand){
        .kind = BIR_ACCESS,
        .dtype = program->failure ? 0 : program->tensors.items[tensor].dtype,
        .pattern = pattern,
        .tensor = tensor,
        .offset = offset,
    };
}

bir_operand bir_whole(bir_program *program, uint32_t tensor) {
    if (program->failure)
        return bir_immediate(0);
    const bir_tensor *whole = &program->tensors.items[tensor];
    int64_t pitch = (int64_t)(whole->partition_bytes / bir_dtypes[whole->dtype].bytes);
    bir_dim dims[] = {{.step = pitch, .count = whole->partitions}, {.step = 1, .count = pitch}};
    return bir_access(program, tensor, 0, bir_add_pattern(program, dims, 2, NULL));
}

uint32_t bir_add_instr(bir_program *program, bir_instr instr, const bir_operand *operands) {
    if (program->open_block == BIR_NONE)
        return bir_fail(program, "an instruction lies outside every block");
    if (program->instrs.count >= LIMIT_INSTRUCTIONS || program->operands.count >= BIR_NONE / 2)
        return bir_fail(program, "more than the limit of 50 M instructions");
    instr.block = program->open_block;
    instr.first_operand = (uint32_t)program->operands.count;
    instr.first_edge = (uint32_t)program->edges.count;
    instr.edge_count = 0;
    if (!VEC_APPEND(&program->operands, operands, bir_operand_count(&instr)) ||
        !VEC_PUSH(&program->instrs, instr))
        return bir_fail(program, no_memory);
    return (uint32_t)program->instrs.count - 1;
}

void bir_add_edge(bir_program *program, uint32_t producer, bir_edge_kind kind) {
    if (program->failure || program->instrs.count == 0)
        return;
    bir_instr *last = &VEC_LAST(&program->instrs);
    bir_edge *edges = bir_edges(program, last);
    for (uint32_t i = 0; i < last->edge_count; i++) {
        if (edges[i].producer == producer) {
            if (kind > edges[i].kind)
                edges[i].kind = kind;
            return;
        }
    }
    if (program->edges.count < BIR_NONE && VEC_PUSH(&program->edges, (bir_edge){producer, kind}))
        last->edge_count++;
    else
        bir_fail(program, no_memory);
}

void bir_declare(bir_program *program, uint32_t tensor, uint32_t source) {
    bir_operand whole = bir_whole(program, tensor);
    bir_instr declare = {.opcode = BIR_OP_DECLARE, .out_count = 1, .source = source};
    bir_add_instr(program, declare, &whole);
}

uint32_t bir_begin_function(bir_program *program, const char *name, uint32_t core) {
    if (!VEC_PUSH(&program->functions, (bir_function){bir_add_string(program, name), core}))
        return bir_fail(program, no_memory);
    bir_begin_block(program, bir_add_string(program, "Block1"), BIR_NONE);
    return last_function(program);
}

static uint32_t enclosing_block(const bir_program *program, uint32_t block) {
    uint32_t owner = program->blocks.items[block].owner;
    return owner == BIR_NONE ? BIR_NONE : program->instrs.items[owner].block;
}

uint32_t bir_begin_block(bir_program *program, uint32_t name, uint32_t owner) {
    if (program->failure)
        return 0;
    int depth = 0;
    for (uint32_t at = program->open_block; at != BIR_NONE; at = enclosing_block(program, at)) {
        if (++depth > LIMIT_NESTING)
            return bir_fail(program, "blocks are nested deeper than the limit of 256");
    }
    uint32_t here = (uint32_t)program->instrs.count;
    bir_block block = {
        .name = name,
        .function = last_function(program),
        .owner = owner,
        .first = here,
        .end = here,
        .step = 1,
    };
    if (!VEC_PUSH(&program->blocks, block))
        return bir_fail(program, no_memory);
    program->open_block = (uint32_t)program->blocks.count - 1;
    return program->open_block;
}

bir_expr bir_begin_loop(bir_program *program, const char *index_name, bir_expr lower,
                        bir_expr upper, int64_t step, uint32_t source) {
    if (step == 0)
        return bir_fail(program, "a loop has a step of 0");
    bir_attrs attrs = {.body = (uint32_t)program->blocks.count};
    bir_instr loop = {
        .opcode = BIR_OP_LOOP, .attrs = bir_add_attrs(program, &attrs), .source = source};
    uint32_t owner = bir_add_instr(program, loop, NULL);
    uint32_t id = bir_begin_block(program, bir_add_string(program, index_name), owner);
    if (program->failure)
        return 0;
    bir_block *body = &program->blocks.items[id];
    body->lower = lower;
    body->upper = upper;
    body->step = step;
    return bir_expr_index(program, id);
}

void bir_end_block(bir_program *program) {
    if (program->failure || program->open_block == BIR_NONE)
        return;
    program->blocks.items[program->open_block].end = (uint32_t)program->instrs.count;
    program->open_block = enclosing_block(program, program->open_block);
}
