/* The way out of a step that keeps all its memory in arenas, such as reading a graph or editing
 * loops. Its code checks for no errors: a failure fills `error` and jumps back to the step's start,
 * whose caller frees the arenas.
 *
 *     static bool run_guarded(worker *w) {
 *         if (GUARD_TRIPPED(&w->guard))
 *             return false;
 *         return work(w);
 *     }
 *
 * That takes a function of its own, since the jump leaves its local variables unknown. */
#ifndef TRNTUNE_BASE_GUARD_H
#define TRNTUNE_BASE_GUARD_H

#include "base/error.h"

#include <setjmp.h>

typedef struct error_guard {
    trn_error *error; /* may be NULL */
    jmp_buf start;
} error_guard;

#define GUARD_TRIPPED(guard) setjmp((guard)->start)

/* Once the error is filled. */
static inline _Noreturn void guard_trip(error_guard *guard) {
    longjmp(guard->start, 1);
}

static inline _Noreturn void guard_no_memory(error_guard *guard) {
    (void)error_no_memory(guard->error);
    guard_trip(guard);
}

#endif
