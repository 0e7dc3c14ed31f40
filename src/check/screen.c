/* The word is JSON: {"problems": {KIND OR RULE: true}, "parameters": [[read, written], ...]}. */
#include "check/screen.h"

#include "base/json_build.h"

#include <inttypes.h>

static const char *key_of(const check_problem *problem) {
    return problem->kind == CHECK_RULE && problem->cause ? problem->cause
                                                         : check_kind_names[problem->kind];
}

char *check_screen_of(const check_problems *problems, const check_coverage *coverage,
                      trn_error *error) {
    json_t *kinds = json_object(), *parameters = json_array();
    VEC_FOREACH (problem, &problems->list)
        json_put(&kinds, key_of(problem), json_true());
    for (size_t i = 0; coverage && coverage->is_known && i < coverage->parameters.count; i++) {
        const check_usage *usage = &coverage->parameters.items[i];
        json_append(&parameters,
                    json_pack("[II]", (json_int_t)usage->read, (json_int_t)usage->written));
    }
    json_t *screen = json_pack("{s:o, s:o}", "problems", kinds, "parameters", parameters);
    char *text = screen ? json_dumps(screen, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    json_decref(screen);
    if (!text)
        error_no_memory(error);
    return text;
}

static bool keeps_usage(const json_t *parameters, const check_coverage *coverage,
                        trn_error *error) {
    for (size_t i = 0; coverage->is_known && i < coverage->parameters.count; i++) {
        const uint64_t own[] = {coverage->parameters.items[i].read,
                                coverage->parameters.items[i].written};
        for (size_t way = 0; way < 2; way++) {
            uint64_t theirs =
                (uint64_t)json_integer_value(json_array_get(json_array_get(parameters, i), way));
            if (own[way] < theirs)
                return error_set(error,
                                 "it drops work: it %s %" PRIu64
                                 " bytes of tensor argument %zu, and the baseline %" PRIu64,
                                 way ? "writes" : "uses", own[way], i + 1, theirs);
        }
    }
    return true;
}

bool check_screen(const char *baseline, const check_problems *problems,
                  const check_coverage *coverage, trn_error *error) {
    json_t *screen = json_loads(baseline, 0, NULL);
    bool ok = screen || error_usage(error, "the baseline's summary is not JSON");
    VEC_FOREACH (problem, &problems->list) {
        if (ok && !json_object_get(json_object_get(screen, "problems"), key_of(problem)))
            ok = error_set(error, "%s%s%s", problem->where, *problem->where ? ": " : "",
                           problem->message);
    }
    ok = ok && keeps_usage(json_object_get(screen, "parameters"), coverage, error);
    json_decref(screen);
    return ok;
}
