// What the parts of the NKI writer share. Text is built from strings in an arena. No function
// fails by itself: the first failure is noted, and emit_nki() reports it at the end.
#ifndef TRNTUNE_EMIT_WRITER_H
#define TRNTUNE_EMIT_WRITER_H

#include "base/buffer.h"
#include "bir/program.h"

enum { EMIT_COLUMNS = 100, EMIT_MAX_TERMS = 16, EMIT_MAX_ARGUMENTS = 16 };

typedef struct emit_use {
    const bir_instr *instr;
    const bir_operand *operand;
    struct emit_use *next;
} emit_use;

typedef struct emit_shape {
    int rank;
    int64_t sizes[BIR_MAX_RANK];
} emit_shape;

// A variable for a reshaped or permuted tensor.
typedef struct emit_alias {
    const char *rearranging, *name;
    struct emit_alias *next;
} emit_alias;

typedef struct emit_tensor {
    const char *name;
    const char *ring; // the name of its buffers, if they are made before its loops
    emit_shape shape; // as the kernel declares it
    bool is_paired;   // its 64-bit integers are two words each, along one more dimension
    emit_alias *aliases;
    emit_use *uses;
    uint32_t declared_at; // an instruction, or BIR_NONE
    uint32_t last_use;
} emit_tensor;

// A tile that holds one number in each partition.
typedef struct emit_bias {
    const char *number, *name;
    struct emit_bias *next;
} emit_bias;

typedef struct emit_loop {
    const char *name;
    int depth;            // loops around its body, itself included
    bir_expr first_named; // of the expressions that get a variable at the top of its body
} emit_loop;

typedef struct emit_expression {
    uint64_t depths; // bit n: it reads the index of the loop at depth n
    uint32_t home;   // the body of the innermost such loop
    bool is_used;
    bir_expr next_named;
    const char *name;
} emit_expression;

typedef struct emit_writer {
    const bir_program *program;
    buffer *out;
    trn_error *error;
    bool failed;
    arena memory;
    int indent;
    emit_tensor *tensors;
    emit_loop *loops; // by block
    emit_expression *expressions;
    emit_bias *biases;
    int64_t *indices;   // by block, for evaluating expressions
    bool *is_mentioned; // by string: a comment has named this operator
    intern_table names;
    VEC(uint32_t) name_taken_until; // by name: an instruction
} emit_writer;

// text.c
void emit_fail(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);
const char *emit_format(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);
// `list` and `item` with ", " between, if there is a list.
const char *emit_join(emit_writer *w, const char *list, const char *item);
const char *emit_tuple(emit_writer *w, const int64_t *values, int count);
// A literal that has this value once it is rounded to `dtype`.
const char *emit_number(emit_writer *w, double value, bir_dtype dtype);
// The user's text, safe in a comment or a docstring.
const char *emit_plain(emit_writer *w, const char *text);
// NKI has no 64-bit integers, and programs compute them in 32 bits.
bir_dtype emit_narrowed(bir_dtype dtype);
const char *emit_dtype(emit_writer *w, bir_dtype dtype);
void emit_line(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);

// Writes `open`, the items with commas, and `close`, on as many lines as it takes.
void emit_wrapped(emit_writer *w, const char *open, const char *const *items, size_t count,
                  const char *close);

// A Python name like `wanted`, less any serial number after a dot, that nothing else has from
// instruction `from` to `until`.
const char *emit_new_name(emit_writer *w, const char *wanted, uint32_t from, uint32_t until);

// sums.c. An integer as constant + factor * atom + ..., where an atom is a loop index or any
// expression that is not linear.
typedef struct emit_sum {
    int64_t constant;
    int count;
    struct emit_term {
        bir_expr atom;
        int64_t factor;
    } terms[EMIT_MAX_TERMS];
} emit_sum;

typedef struct emit_range {
    int64_t low, high;
} emit_range;

emit_sum emit_sum_of(emit_writer *w, bir_expr expr, int64_t constant);
emit_sum emit_count_of(emit_writer *w, const bir_dim *dim);
static inline bool emit_sum_is(const emit_sum *sum, int64_t value) {
    return sum->count == 0 && sum->constant == value;
}
// sum += other * factor
void emit_sum_add(emit_writer *w, emit_sum *sum, const emit_sum *other, int64_t factor);
const char *emit_sum_text(emit_writer *w, const emit_sum *sum);
const char *emit_expression_text(emit_writer *w, bir_expr expr);
// The expression itself, even if it has a variable.
const char *emit_definition_text(emit_writer *w, bir_expr expr);

// Its least and greatest values over the iterations that reach `block`. All of int64_t if those
// are too many to try.
emit_range emit_sum_range(emit_writer *w, const emit_sum *sum, uint32_t block);

// survey.c: fills in the tensors, loops and expressions.
void emit_survey(emit_writer *w);

// access.c
const char *emit_operand(emit_writer *w, const bir_instr *instr, const bir_operand *operand);
// If the access rearranges its tensor, writes a variable for that, once.
void emit_alias_for(emit_writer *w, const bir_instr *instr, const bir_operand *operand);

// shape.c: splits a tile's free dimension where that makes its accesses plainer.
void emit_choose_shape(emit_writer *w, emit_tensor *tile);

// rings.c: the buffers for an outermost loop, and the line where an iteration takes one.
void emit_rings(emit_writer *w, const bir_block *body);
void emit_turn(emit_writer *w, uint32_t tensor, uint32_t block);

// bias.c: the tiles for biases that the chip cannot take as numbers, and an activation's `bias`.
void emit_bias_tiles(emit_writer *w);
const char *emit_bias_operand(emit_writer *w, const bir_instr *activation);

// body.c
void emit_name_tensor(emit_writer *w, uint32_t tensor, uint32_t from, uint32_t until);
// The call that makes the tensor, between `before` and `after`.
void emit_ndarray(emit_writer *w, const char *before, uint32_t id, const char *after);
void emit_block(emit_writer *w, uint32_t block);

// instruction.c
void emit_instruction(emit_writer *w, const bir_instr *instr);

#endif
