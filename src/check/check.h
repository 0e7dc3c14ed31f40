/* Finds the problems that need no values, byte for byte. It shares no analysis with the backend. */
#ifndef TRNTUNE_CHECK_CHECK_H
#define TRNTUNE_CHECK_CHECK_H

#include "check/problem.h"

/* Distinct bytes. An access with a run-time index counts as all of its tensor. */
typedef struct check_usage {
    uint64_t size;
    uint64_t read; /* of what a parameter held at the start: those that can reach a result */
    uint64_t written;
} check_usage;

typedef VEC(check_usage) check_usages;

/* How much of its arguments a program uses. A design that uses less than another of the same
 * computation has dropped work. */
typedef struct check_coverage {
    check_usages parameters, results; /* in order; an `out` argument is in both */
    double matmul_products;           /* those that can reach a result; a transpose has none */
    bool is_known;                    /* false if the accesses were too scattered to follow */
} check_coverage;

/* Adds to `problems`, and fills the empty `coverage`. It follows unrolled instructions; what one in
 * a loop or a DMA queue writes is taken to be right. Fails only when memory runs out. */
bool check_program(const bir_program *program, check_problems *problems, check_coverage *coverage,
                   trn_error *error);
void check_coverage_free(check_coverage *coverage);

/* Fails with the first problem that spoils a result, which is any but a rule. */
bool check_results_are_sound(const check_problems *problems, trn_error *error);

#endif
