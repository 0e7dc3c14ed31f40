/* Sums up a run's record. The page draws its conclusions from these tallies. */
#include "base/json_build.h"
#include "report/report.h"
#include "tune/protocol.h"

#include <math.h>

static json_t *value_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* The member of that name, made by `make` if there is none. */
static json_t *member(json_t *object, const char *key, json_t *make(void)) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

static bool add_one(json_t *object, const char *key) {
    json_int_t count = json_integer_value(json_object_get(object, key));
    return json_object_set_new(object, key, json_integer(count + 1)) == 0;
}

/* One design's answer to one decision. */
typedef struct vote {
    const json_t *id;
    double value;
    bool is_baseline, is_winner;
} vote;

/* Returns the choice's tally, or NULL. */
static json_t *tally_choice(json_t *decision, vote cast) {
    buffer word = {0};
    tune_json_write_word(&word, cast.id);
    json_t *choices = member(decision, "choices", json_object);
    json_t *choice = member(choices, buffer_text(&word), json_object);
    json_t *best = json_object_get(choice, "best");
    bool ok = !word.failed && add_one(choice, "count");
    if (isfinite(cast.value) && (!best || cast.value < json_real_value(best)))
        ok = ok && json_object_set_new(choice, "best", json_real(cast.value)) == 0;
    if (cast.is_baseline)
        ok = ok && json_object_set_new(decision, "baseline", json_text(buffer_text(&word))) == 0;
    if (cast.is_winner)
        ok = ok && json_object_set_new(decision, "winner", json_text(buffer_text(&word))) == 0;
    buffer_free(&word);
    return ok ? choice : NULL;
}

static bool tally_entry(json_t *decisions, const tune_record_entry *entry, const json_t *points,
                        bool is_baseline, bool is_winner) {
    json_t *design = json_loads(entry->design, 0, NULL), *id;
    json_t *details = entry->details ? json_loads(entry->details, 0, NULL) : NULL;
    size_t index;
    bool ok = true;
    json_array_foreach (design, index, id) {
        const char *name =
            json_string_value(json_object_get(json_array_get(points, index), "name"));
        if (!name || !ok)
            break;
        json_t *choice = tally_choice(member(decisions, name, json_object),
                                      (vote){id, entry->value, is_baseline, is_winner});
        json_t *dump = json_array_get(json_object_get(details, "dumps"), index);
        ok = choice && (!dump || json_is_null(dump) || json_object_set(choice, "dump", dump) == 0);
    }
    json_decref(details);
    json_decref(design);
    return ok;
}

/* The design that the run kept; while it is unfinished, the best so far. */
static const tune_record_entry *winner_of(const tune_record *record) {
    const tune_record_entry *best = record->entries.items;
    const json_t *kept = json_object_get(record->summary, "design");
    if (json_is_array(kept) && json_array_size(kept) == 0)
        return best;
    VEC_FOREACH (entry, &record->entries) {
        json_t *design = kept ? json_loads(entry->design, 0, NULL) : NULL;
        bool is_kept = json_equal(design, kept);
        json_decref(design);
        if (is_kept)
            return entry;
        best = entry->value < best->value ? entry : best;
    }
    return best;
}

/* {name: {"baseline": id, "winner": id, "choices": {id: {"count", "best", "dump"}}}} */
static json_t *decisions_json(const tune_record *record) {
    const tune_record_entry *winner = winner_of(record);
    json_t *decisions = json_object(), *points = NULL;
    const char *parsed = NULL;
    bool ok = decisions != NULL;
    VEC_FOREACH (entry, &record->entries) {
        if (entry->points != parsed) {
            json_decref(points);
            points = (parsed = entry->points) ? json_loads(parsed, 0, NULL) : NULL;
        }
        ok = ok &&
             tally_entry(decisions, entry, points, entry == record->entries.items, entry == winner);
    }
    json_decref(points);
    if (!ok)
        json_decref(decisions);
    return ok ? decisions : NULL;
}

json_t *report_tuning(const tune_record *record) {
    json_t *history = json_array();
    VEC_FOREACH (entry, &record->entries)
        json_append(&history, value_json(entry->value));
    return json_pack("{so so so sO? so so so so}", "subject", json_text(record->subject), "unit",
                     json_text(record->unit), "created", json_text(record->created), "summary",
                     record->summary, "history", history, "dots", report_dots(record), "failures",
                     report_failures(record), "decisions", decisions_json(record));
}
