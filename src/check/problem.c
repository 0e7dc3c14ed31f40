#include "check/problem.h"

#include <stdio.h>
#include <string.h>

const char *const check_kind_names[CHECK_KIND_COUNT] = {
    [CHECK_UNWRITTEN_READ] = "unwritten_read",     [CHECK_UNFILLED_OUTPUT] = "unfilled_output",
    [CHECK_OVERWRITTEN_TILE] = "overwritten_tile", [CHECK_RACE] = "race",
    [CHECK_OUT_OF_RANGE] = "out_of_range",         [CHECK_RULE] = "rule",
    [CHECK_WRONG_VALUES] = "wrong_values",
};

static bool is_listed(const check_problems *problems, check_kind kind, const char *cause,
                      const char *where) {
    VEC_FOREACH (problem, &problems->list) {
        if (problem->kind == kind && problem->cause == cause && strcmp(problem->where, where) == 0)
            return true;
    }
    return false;
}

void check_add(check_problems *problems, check_kind kind, const char *cause, const char *where,
               const char *format, ...) {
    if (is_listed(problems, kind, cause, where))
        return;
    check_problem problem = {.kind = kind, .cause = cause, .where = strdup(where)};
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&problem.message, format, arguments) < 0)
        problem.message = NULL;
    va_end(arguments);
    if (problem.where && problem.message && VEC_PUSH(&problems->list, problem))
        return;
    free(problem.where);
    free(problem.message);
    problems->failed = true;
}

void check_add_all(check_problems *problems, const check_problems *more) {
    VEC_FOREACH (problem, &more->list)
        check_add(problems, problem->kind, problem->cause, problem->where, "%s", problem->message);
}

json_t *check_problems_json(const check_problems *problems) {
    json_t *list = problems->failed ? NULL : json_array();
    VEC_FOREACH (problem, &problems->list) {
        json_t *row = json_pack("{s:s, s:o, s:o}", "kind", check_kind_names[problem->kind], "where",
                                json_text(problem->where), "message", json_text(problem->message));
        if (json_array_append_new(list, row) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

void check_problems_free(check_problems *problems) {
    VEC_FOREACH (problem, &problems->list) {
        free(problem->where);
        free(problem->message);
    }
    VEC_FREE(&problems->list);
}
