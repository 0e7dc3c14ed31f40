/* The running instruction, and how it reads and writes memory.
 *
 * Numbers are doubles, which hold every float32 and 32-bit integer exactly. Arithmetic rounds each
 * result to float32, or wraps it as an integer. */
#ifndef TRNTUNE_BIR_INTERPRET_MACHINE_H
#define TRNTUNE_BIR_INTERPRET_MACHINE_H

#include "base/parallel.h"
#include "bir/fault.h"
#include "bir/interpret/memory.h"
#include "bir/interpret/window.h"

enum { MACHINE_MOST_RANKS = 512 };

typedef struct machine {
    const bir_program *program;
    memory *memory;
    parallel_pool *pool;          /* NULL in a band, which is one of its tasks */
    struct machine *const *ranks; /* all of them, which run each instruction in turn */
    uint32_t rank, rank_count;

    const bir_instr *instr;
    const bir_attrs *attrs;
    const bir_operand *outs, *ins;
    memory_core *core;
    /* Every operand seems to have only these rows and, unless it is a scalar, these columns. */
    window window;
    unsigned char *scratch; /* what is left of it: enough for a few copies of each operand */

    const char *failure;
    bir_fault fault; /* the first, if `has_fault` */
    bool has_fault;
    bool garbles; /* where the chip's value is undefined, give a far-fetched one */
} machine;

/* An operand's numbers, row by row. A scalar has one column, and an immediate also one row. */
typedef struct tile {
    double *numbers;
    size_t rows, columns;
} tile;

/* An access where it lies in memory. */
typedef struct machine_view {
    unsigned char *first;
    ptrdiff_t row_bytes;
} machine_view;

void *machine_scratch(machine *chip, size_t bytes);
size_t machine_scratch_bytes(const machine *chip);
void machine_report(machine *chip, bir_fault fault);

/* Reports a fault that leaves an element undefined, and returns what to put there. */
double machine_undefined(machine *chip, bir_fault fault, double plausible);

size_t machine_count(const machine *chip, const bir_operand *access);

/* False unless each row is one aligned run of elements, at a place known before the run. */
bool machine_view_of(const machine *chip, const bir_operand *access, machine_view *view);

/* Elements as they are stored, in the order of the pattern. Rows that an index skips are left as
 * they were, in `elements` or in memory. */
void machine_gather(machine *chip, const bir_operand *access, void *elements);
void machine_scatter(machine *chip, const bir_operand *access, const void *elements);

/* A blank tile has the operand's shape and no values yet. */
tile machine_blank(machine *chip, const bir_operand *operand);
tile machine_read(machine *chip, const bir_operand *operand);
void machine_write(machine *chip, const bir_operand *access, tile values);

/* As most arithmetic sees an operand: rounded to float32, which cannot hold every integer. */
tile machine_read_floats(machine *chip, const bir_operand *operand);

/* An access of floats as one of their bit patterns. */
bir_operand machine_as_bits(bir_operand operand);

static inline uint32_t machine_instr_id(const machine *chip) {
    return (uint32_t)(chip->instr - chip->program->instrs.items);
}

#define FOR_EACH_ELEMENT(values)                     \
    for (size_t row = 0; row < (values).rows; row++) \
        for (size_t column = 0; column < (values).columns; column++)

static inline double *tile_row(tile values, size_t row) {
    return values.numbers + (values.rows > 1 ? row : 0) * values.columns;
}

static inline double tile_at(tile values, size_t row, size_t column) {
    return tile_row(values, row)[values.columns > 1 ? column : 0];
}

#endif
