/* Which elements of each tensor are wanted at a point of the program. Of a tile, that is some rows
 * by some columns. Where it cannot be exact, it errs towards wanting more. */
#ifndef TRNTUNE_BIR_INTERPRET_LIVENESS_H
#define TRNTUNE_BIR_INTERPRET_LIVENESS_H

#include "bir/program.h"

enum { SELECTION_MOST = 1 << 18 };

/* Part of an access whose elements, in order, are seen as a matrix: those where one of the chosen
 * rows meets one of the chosen columns. A tile's rows are its partitions. */
typedef struct selection {
    uint64_t rows, columns;
    uint64_t row_bits[SELECTION_MOST / 64], column_bits[SELECTION_MOST / 64];
} selection;

typedef struct liveness liveness;

/* NULL when memory runs out. Nothing is wanted at first, or after a reset. */
liveness *liveness_open(const bir_program *program);
void liveness_reset(liveness *self);
void liveness_close(liveness *self);

/* Whether the access can be seen as such a matrix, at a place known before the run. */
bool liveness_can_select(const liveness *self, const bir_operand *access, uint64_t rows,
                         uint64_t columns);

/* Whether any of the access is wanted; and adding those elements to a selection. */
bool liveness_touches(liveness *self, const bir_operand *access);
void liveness_select(liveness *self, const bir_operand *access, selection *wanted);

/* A NULL `part` is all of it. False when memory runs out. */
bool liveness_want(liveness *self, const bir_operand *access, const selection *part);
bool liveness_want_bytes(liveness *self, uint32_t tensor, uint64_t first, uint64_t end);

/* What the access surely writes is no longer wanted. */
void liveness_overwrite(liveness *self, const bir_operand *access);

/* Whether more has come to be wanted, since the last call, of a memory that several cores use.
 * Program order says nothing about those, so nothing in them counts as overwritten. */
bool liveness_shared_grew(liveness *self);

#endif
