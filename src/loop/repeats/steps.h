/* A loop program as a sequence of *steps*, in which its repeats can be looked for. On one core a
 * step is the fewest top-level statements that share no tile with others: a loop nest, mostly. On
 * several it is what all of them do up to a barrier. */
#ifndef TRNTUNE_LOOP_REPEATS_STEPS_H
#define TRNTUNE_LOOP_REPEATS_STEPS_H

#include "bir/program.h"

typedef struct step_span {
    uint32_t first, end; /* instructions */
} step_span;

/* Steps have one hash if they are alike but for their names and where in HBM they work. */
typedef struct loop_steps {
    size_t count, cores;
    VEC(step_span) spans; /* all of the first core's, then the next one's */
    uint64_t *hashes;
} loop_steps;

typedef enum step_equivalence {
    STEPS_TAKE_AS_LONG, /* their scalars may differ too */
    STEPS_COMPUTE_ALIKE
} step_equivalence;

/* There are none if the cores do not keep in step. False when memory runs out; free them anyway. */
bool loop_steps_find(loop_steps *steps, const bir_program *loops, step_equivalence equivalence);
void loop_steps_free(loop_steps *steps);

static inline step_span loop_step_span(const loop_steps *steps, size_t step, size_t core) {
    return steps->spans.items[core * steps->count + step];
}

/* The instruction after this one and all that it holds. */
static inline uint32_t loop_statement_end(const bir_program *loops, uint32_t at) {
    const bir_instr *instr = &loops->instrs.items[at];
    if (bir_class_of(instr) != BIR_IS_LOOP)
        return at + 1;
    return loops->blocks.items[bir_attrs_of(loops, instr)->body].end;
}

#endif
