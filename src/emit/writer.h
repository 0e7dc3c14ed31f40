/* What the parts of the NKI writer share. Text is built from strings in an arena. No function
 * fails by itself: the first failure is noted, and emit_nki() reports it at the end. */
#ifndef TRNTUNE_EMIT_WRITER_H
#define TRNTUNE_EMIT_WRITER_H

#include "base/buffer.h"
#include "emit/prepare.h"
#include "loop/expressions.h"
#include "loop/repeats/roll.h"

enum { EMIT_COLUMNS = 100, EMIT_MAX_ARGUMENTS = 16 };

typedef struct emit_use {
    const bir_instr *instr;
    const bir_operand *operand;
    struct emit_use *next;
} emit_use;

typedef struct emit_shape {
    int rank;
    int64_t sizes[BIR_MAX_RANK];
} emit_shape;

/* A variable for a reshaped or permuted tensor. */
typedef struct emit_alias {
    const char *rearranging, *name;
    struct emit_alias *next;
} emit_alias;

typedef struct emit_tensor {
    const char *name;
    const char *ring;  /* the name of its buffers, if they are made before its loops */
    uint32_t ring_end; /* the instruction after those loops */
    emit_shape shape;  /* as the kernel declares it */
    bool is_paired;    /* its 64-bit integers are two words each, along one more dimension */
    bool is_renewed;   /* it is declared more than once, or in a loop */
    emit_alias *aliases;
    emit_use *uses;
    uint32_t declared_at; /* an instruction, or BIR_NONE */
    uint32_t last_use;
} emit_tensor;

/* A tile that holds one number in each partition. */
typedef struct emit_bias {
    const char *number, *name;
    struct emit_bias *next;
} emit_bias;

typedef struct emit_loop {
    const char *name;
    const linear_scope *scope; /* of its body; NULL for a function's */
    bir_expr first_named;      /* of the expressions that get a variable at the top of its body */
} emit_loop;

/* What is known of an instruction. */
typedef struct emit_step {
    const char *name; /* of one that is awaited, once it is written */
    bool is_awaited;  /* an edge starts at it */
    bool is_written;  /* of a declaration */
} emit_step;

typedef struct emit_expression {
    const linear *value; /* once it is asked for */
    bool is_used;
    bir_expr next_named;
} emit_expression;

/* A variable that holds an atom of the index algebra. */
typedef struct emit_variable {
    const linear *value;
    const char *name;
    const struct emit_variable *outer;
} emit_variable;

typedef struct emit_writer {
    const bir_program *program;
    buffer *out;
    trn_error *error;
    bool failed;
    arena memory;
    scratch_arena lasting, working; /* for indices; `working` is cleared between statements */
    int indent, depth;              /* of the text, and of the loops */
    bool keeps_order;               /* it is inside a `no_reorder` */
    emit_step *steps;               /* by instruction */
    emit_tensor *tensors;
    emit_loop *loops; /* by block */
    emit_expression *expressions;
    emit_bias *biases;
    const emit_variable *variables; /* those in scope */
    bool *is_mentioned;             /* by string: a comment has named this operator */
    intern_table names;
    VEC(uint32_t) name_taken_until; /* by name: an instruction */
} emit_writer;

/* The loops over cores and over layers hold whole nests, each of which starts afresh. */
static inline bool emit_holds_nests(const bir_program *program, const bir_instr *instr) {
    return emit_is_core_loop(program, instr) || loop_is_rolled(program, instr);
}

/* Whether the block is the body of any other loop. */
static inline bool emit_is_in_loop(const emit_writer *w, uint32_t block) {
    uint32_t owner = w->program->blocks.items[block].owner;
    return owner != BIR_NONE && !emit_holds_nests(w->program, &w->program->instrs.items[owner]);
}

/* text.c */
void emit_fail(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);
const char *emit_format(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);
/* `list` and `item` with ", " between, if there is a list. */
const char *emit_join(emit_writer *w, const char *list, const char *item);
const char *emit_tuple(emit_writer *w, const int64_t *values, int count);
/* A literal that has this value once it is rounded to `dtype`. */
const char *emit_number(emit_writer *w, double value, bir_dtype dtype);
/* The user's text, safe in a comment or a docstring. */
const char *emit_plain(emit_writer *w, const char *text);
/* NKI has no 64-bit integers, and programs compute them in 32 bits. */
bir_dtype emit_narrowed(bir_dtype dtype);
const char *emit_dtype(emit_writer *w, bir_dtype dtype);
void emit_line(emit_writer *w, const char *format, ...) PRINTF_LIKE(2);

/* Writes `open`, the items with commas, and `close`, on as many lines as it takes. */
void emit_wrapped(emit_writer *w, const char *open, const char *const *items, size_t count,
                  const char *close);

/* A Python name like `wanted`, less any serial number after a dot, that nothing else has from
 * instruction `from` to `until`. */
const char *emit_new_name(emit_writer *w, const char *wanted, uint32_t from, uint32_t until);
bool emit_is_taken(const emit_writer *w, const char *name, uint32_t at);

/* index.c */
const linear *emit_value(emit_writer *w, bir_expr expr);
const linear *emit_count_of(emit_writer *w, const bir_dim *dim);
/* Whether `x` lies from `least` to `most` wherever the instruction runs. */
bool emit_is_within(emit_writer *w, const bir_instr *instr, const linear *x, int64_t least,
                    int64_t most);
/* Within its block, if the tensor has blocks. `block` may be NULL. */
const linear *emit_offset_of(emit_writer *w, const emit_use *use, const linear **block);
const char *emit_index_text(emit_writer *w, const linear *x);
const char *emit_expression_text(emit_writer *w, bir_expr expr);

/* condition.c: "" if the instruction always runs; whether just one of two always does. */
const char *emit_condition(emit_writer *w, const bir_instr *instr);
bool emit_are_opposite(emit_writer *w, const bir_instr *one, const bir_instr *other);

/* survey.c: fills in the tensors, loops and expressions. */
void emit_survey(emit_writer *w);

/* access.c */
const char *emit_operand(emit_writer *w, const bir_instr *instr, const bir_operand *operand);
/* If the access rearranges its tensor, writes a variable for that, once. */
void emit_alias_for(emit_writer *w, const bir_instr *instr, const bir_operand *operand);

/* shape.c: splits a tile's free dimension where that makes its accesses plainer. */
void emit_choose_shape(emit_writer *w, emit_tensor *tile);

/* rings.c: the buffers for an outermost loop, and the line where an iteration takes one. */
void emit_rings(emit_writer *w, const bir_block *body);
void emit_turn(emit_writer *w, uint32_t tensor, uint32_t block);

/* bias.c: the tiles for biases that the chip cannot take as numbers, and an activation's `bias`. */
void emit_bias_tiles(emit_writer *w);
const char *emit_bias_operand(emit_writer *w, const bir_instr *activation);

/* tensor.c */
void emit_name_tensor(emit_writer *w, uint32_t tensor, uint32_t from, uint32_t until);
void emit_make_tensor(emit_writer *w, uint32_t id);
void emit_pick_tensor(emit_writer *w, const bir_instr *declare); /* see loop/repeats/roll.h */
/* A list of `count` tiles like that one. */
void emit_list_of(emit_writer *w, const char *name, uint32_t id, uint32_t count);

/* body.c */
void emit_block(emit_writer *w, uint32_t block);

/* instruction.c */
void emit_instruction(emit_writer *w, uint32_t at);

#endif
