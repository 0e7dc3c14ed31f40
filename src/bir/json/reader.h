/* The state that the reader's parts share. A name may be used before it is defined, so uses that
 * cannot be settled at once are noted as links, which link.c follows at the end of the file. */
#ifndef TRNTUNE_BIR_JSON_READER_H
#define TRNTUNE_BIR_JSON_READER_H

#include "bir/build.h"
#include "bir/json/records.h"

#define MOST_SIZE (INT64_C(1) << 38) /* bytes or elements; more than any chip's HBM */

enum { DTYPE_OF_TENSOR = 31 /* an operand's dtype until its tensor is known */ };

typedef enum link_kind {
    LINK_EDGE,         /* `at` is an edge */
    LINK_CARRIED_EDGE, /* the same, from the iteration before */
    LINK_TRANSFER,     /* the next DMABlock of a trigger */
    LINK_LOCATION,     /* `at` is an operand, and `owner` may name a function */
    LINK_SET,          /* the same, by the name of a set */
    LINK_SET_NAME,     /* a set named beside a location: it need only exist */
    LINK_BLOCK,        /* the target of a branch */
    LINK_CALLEE
} link_kind;

typedef struct name_link {
    uint32_t kind, instr, at;
    uint32_t name, owner; /* strings */
} name_link;

typedef struct reader {
    bir_program *program;
    const char *path;
    const target *chosen_chip; /* with one, the file may name an arch that we do not know */
    const trn_options *options;
    trn_error *error;
    const char *text; /* of the record at hand */

    uint32_t function;    /* BIR_NONE in a queue */
    uint32_t first_block; /* of the queue at hand */
    uint32_t open_instr;  /* the innermost, or BIR_NONE */
    uint32_t inputs, outputs;
    bool states_edges; /* the file lists dependencies, if only empty ones */
    bool lacks_dtypes;

    /* Both are keyed by function and name. The id of a location is that of its tensor. */
    intern_table locations, sets;
    VEC(uint32_t) set_tensors;
    VEC(bool) defined;            /* by tensor */
    VEC(uint32_t) instrs_by_name; /* by string: the latest of that name, from 1 */
    VEC(name_link) links;
    VEC(char) key;
    VEC(int64_t) numbers;
    /* The sources that have a window, and the latest `stands_for` of each. */
    intern_table windowed;
    VEC(uint32_t) stood_for;
} reader;

/* values.c. Each getter leaves `*value` alone if `from` is NULL, and fails with the key's name. */
static inline const char *text_of(const reader *state, const node *string) {
    return state->text + string->text_at;
}

const node *child_of(const node *object, json_key key);
bool expect(reader *state, const node *from, node_type type);
bool get_integer(reader *state, const node *from, int64_t least, int64_t most, int64_t *value);
bool get_count(reader *state, const node *from, uint32_t most, uint32_t *value);
bool get_real(reader *state, const node *from, double *value);
bool get_flag(reader *state, const node *from, bool *value);
bool get_string(reader *state, const node *from, uint32_t *value);
bool get_dtype(reader *state, const node *from, bir_dtype *value);
bool get_source(reader *state, const node *debug, uint32_t *value);

/* The place in `names` of a name in any letter case, or a number below `count`; else `count`. */
size_t find_choice(const reader *state, const node *from, const char *const *names, size_t count);
bool refuse_choice(reader *state, const node *from, const char *const *names, size_t count);

/* Appends a list of integers to `numbers`. */
bool get_integers(reader *state, const node *from, int64_t least, int64_t most);
void warn_once(reader *state, const char *format, ...) PRINTF_LIKE(2);
bool add_link(reader *state, name_link added);

/* The id of a name within a scope. INTERN_NONE if it is absent, or if memory runs out. */
uint32_t scoped_name(reader *state, intern_table *table, uint32_t scope, const char *name,
                     size_t length, bool add);

/* n if `name` is "I-n", which is what an instruction without a name is called; else BIR_NONE. */
uint32_t implicit_index(const char *name);

/* read_tensor.c. The first makes a placeholder for a location that is not yet defined. */
bool find_location(reader *state, const node *name, uint32_t *tensor);
bool is_usual_set_name(const reader *state, const node *set, const node *location); /* "x_set" */
bool read_allocation(reader *state, const node *record);

/* read_operand.c. Until it is linked, a loop index holds its name << 32 | the block of its use. */
bool read_expr(reader *state, const node *from, bir_expr *value);
bool read_operand(reader *state, const node *from);

/* read_fields.c */
bool read_field(reader *state, const node *from, bir_opcode opcode, bir_attrs *attrs);

/* read_instr.c */
bool open_instr(reader *state);
bool close_instr(reader *state, const node *record);

/* link.c */
bool link_program(reader *state);

/* The tensor of a location, or of a set's first location, that is defined so far; else BIR_NONE. */
uint32_t find_tensor_in(reader *state, uint32_t function, const char *name, bool is_set);

/* derive_edges.c */
bool derive_edges(bir_program *program, trn_error *error);

#endif
