/* The designs that a report names: the dots of the search, and those that failed. */
#include "base/json_build.h"
#include "report/report.h"
#include "tune/failure.h"
#include "tune/protocol.h"

enum { MOST_CHOICES = 8, MOST_DOTS = 3000, MOST_CAUSES = 20, MOST_DESIGNS_OF_A_CAUSE = 12 };

/* {point: id}. A design that failed early has no more than its parameters. */
static json_t *choices_of(const tune_record_entry *entry) {
    json_t *design = json_loads(entry->design, 0, NULL), *choices = json_object(), *id;
    json_t *points = entry->points ? json_loads(entry->points, 0, NULL) : NULL;
    size_t index;
    json_array_foreach (design, index, id) {
        const char *name =
            json_string_value(json_object_get(json_array_get(points, index), "name"));
        if (name)
            json_object_set(choices, name, id);
    }
    json_decref(points);
    json_decref(design);
    return choices;
}

/* {"choices": [[point, id], ...], "more": n}. Of many points, those that the baseline has not. */
static json_t *design_json(const tune_record_entry *entry, const json_t *baseline) {
    json_t *choices = choices_of(entry), *listed = json_array(), *id;
    bool is_short = json_object_size(choices) <= MOST_CHOICES;
    int more = 0;
    const char *name;
    json_object_foreach (choices, name, id) {
        if (!is_short && json_equal(id, json_object_get(baseline, name)))
            continue;
        buffer word = {0};
        tune_json_write_word(&word, id);
        if (json_array_size(listed) < MOST_CHOICES)
            json_append(&listed, json_pack("[s o]", name, json_text(buffer_text(&word))));
        else
            more++;
        buffer_free(&word);
    }
    json_decref(choices);
    return json_pack("{so si}", "choices", listed, "more", more);
}

static json_t *baseline_of(const tune_record *record) {
    return record->entries.count ? choices_of(record->entries.items) : NULL;
}

json_t *report_dots(const tune_record *record) {
    json_t *dots = json_array(), *baseline = baseline_of(record);
    size_t stride = record->entries.count / MOST_DOTS + 1;
    const tune_record_entry *best = record->entries.items;
    VEC_FOREACH (entry, &record->entries) {
        size_t index = (size_t)(entry - record->entries.items);
        best = entry->value < best->value ? entry : best;
        if (entry == best || index % stride == 0)
            json_append(&dots, json_pack("[I o]", (json_int_t)index, design_json(entry, baseline)));
    }
    json_decref(baseline);
    return dots;
}

/* NULL once there are too many causes. */
static json_t *cause_of(json_t *causes, const char *message) {
    buffer key = {0};
    tune_failure_key(message, &key);
    json_t *cause = json_object_get(causes, buffer_text(&key));
    if (!cause && json_object_size(causes) < MOST_CAUSES) {
        cause = json_pack("{so si s[]}", "message", json_text(message), "count", 0, "designs");
        if (json_object_set_new_nocheck(causes, buffer_text(&key), cause) != 0)
            cause = NULL;
    }
    buffer_free(&key);
    return cause;
}

json_t *report_failures(const tune_record *record) {
    json_t *causes = json_object(), *baseline = baseline_of(record), *cause;
    VEC_FOREACH (entry, &record->entries) {
        if (!entry->failure || !(cause = cause_of(causes, entry->failure)))
            continue;
        json_t *count = json_object_get(cause, "count"),
               *listed = json_object_get(cause, "designs");
        json_integer_set(count, json_integer_value(count) + 1);
        if (json_array_size(listed) < MOST_DESIGNS_OF_A_CAUSE)
            json_array_append_new(listed, design_json(entry, baseline));
    }
    json_t *list = causes ? json_array() : NULL;
    const char *key;
    json_object_foreach (causes, key, cause)
        json_append(&list, json_incref(cause));
    json_decref(causes);
    json_decref(baseline);
    return list;
}
