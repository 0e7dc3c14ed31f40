/* What makes a program unfit to take to a chip, by source line. */
#ifndef TRNTUNE_CHECK_PROBLEM_H
#define TRNTUNE_CHECK_PROBLEM_H

#include "base/json.h"
#include "bir/program.h"

typedef enum check_kind {
    CHECK_UNWRITTEN_READ,
    CHECK_UNFILLED_OUTPUT,
    CHECK_OVERWRITTEN_TILE,
    CHECK_RACE,
    CHECK_OUT_OF_RANGE,
    CHECK_RULE,
    CHECK_WRONG_VALUES,
    CHECK_KIND_COUNT
} check_kind;

extern const char *const check_kind_names[CHECK_KIND_COUNT];

typedef struct check_problem {
    check_kind kind;
    const char *cause; /* a static string that tells problems of one kind apart, or NULL */
    char *where;       /* "file:line", or "" where that is not known */
    char *message;
} check_problem;

typedef struct check_problems {
    VEC(check_problem) list;
    bool failed; /* memory ran out, so the list is not whole */
} check_problems;

/* Only the first problem of a kind and cause at each place is kept: a loop repeats its line's. */
void check_add(check_problems *problems, check_kind kind, const char *cause, const char *where,
               const char *format, ...) PRINTF_LIKE(5);
void check_add_all(check_problems *problems, const check_problems *more);

/* [{"kind", "where", "message"}, ...], or NULL when memory runs out. */
json_t *check_problems_json(const check_problems *problems);
void check_problems_free(check_problems *problems);

#endif
