/* Writing the run store, and looking results up in it. */
#include "tune/store/store.h"

#include "base/hash.h"
#include "tune/store/database.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SELECT_OUTCOME                                                                       \
    "SELECT value, seconds, design, failure, points, details FROM results LEFT JOIN offers " \
    "ON offers.id = results.offers WHERE run = ?1 "

/* Waiting for the disk takes longer than a quick child does, so a store that holds less than this
 * much of their time does without. */
#define SECONDS_WORTH_WAITING_FOR 60

struct tune_store {
    sqlite3 *database;
    int64_t run, search;
    bool was_empty;
    double seconds; /* of all its children */
    sqlite3_stmt *add_offers, *add_result, *find;
};

void tune_outcome_free(tune_outcome *outcome) {
    free(outcome->design);
    free(outcome->failure);
    free(outcome->points);
    free(outcome->details);
    *outcome = (tune_outcome){0};
}

static bool run_once(sqlite3_stmt *statement, int64_t *number, trn_error *error) {
    bool ok = tune_database_run(statement, number, error);
    sqlite3_finalize(statement);
    return ok;
}

static bool enter_run(tune_store *store, tune_run *run, trn_error *error) {
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, run->fingerprint);
    sqlite3_stmt *enter = tune_database_prepare(
        store->database,
        "INSERT INTO runs (id, fingerprint, subject, unit, parameters, opened) "
        "VALUES (max(?, (SELECT coalesce(max(id), 0) + 1 FROM runs)), ?, ?, ?, ?, "
        "(SELECT coalesce(max(opened), 0) + 1 FROM runs)) "
        "ON CONFLICT (fingerprint) DO UPDATE SET opened = excluded.opened, summary = NULL "
        "RETURNING id",
        error);
    tune_database_bind(enter, "issss", run->least_number, fingerprint, run->subject, run->unit,
                       run->parameters);
    if (!run_once(enter, &store->run, error))
        return false;
    run->number = store->run;
    return true;
}

static bool forget_lower_limits(tune_store *store, tune_limits limits, trn_error *error) {
    if (limits.seconds == 0 && limits.mib == 0)
        return true;
    sqlite3_stmt *forget = tune_database_prepare(
        store->database,
        "DELETE FROM results WHERE run = ? AND (exceeded_seconds < ? OR exceeded_mib < ?)", error);
    tune_database_bind(forget, "idi", store->run, limits.seconds, limits.mib);
    return run_once(forget, NULL, error);
}

static bool count_results(tune_store *store, tune_run *run, trn_error *error) {
    sqlite3_stmt *count = tune_database_prepare(
        store->database,
        "SELECT count(*), min(value), (SELECT count(*) FROM runs WHERE id != ?1 AND EXISTS "
        "(SELECT 1 FROM results WHERE run = runs.id)) FROM results WHERE run = ?1 AND repeat = 0",
        error);
    tune_database_bind(count, "i", store->run);
    bool ok =
        count && (sqlite3_step(count) == SQLITE_ROW || tune_database_fail(store->database, error));
    if (ok) {
        run->stored_results = sqlite3_column_int64(count, 0);
        run->lowest_value = tune_database_value(count, 1);
        run->other_runs = sqlite3_column_int64(count, 2);
        store->was_empty = run->stored_results == 0;
    }
    sqlite3_finalize(count);
    return ok;
}

static bool enter_search(tune_store *store, const char *settings, trn_error *error) {
    const char *const steps[] = {
        "SELECT id FROM searches WHERE id = (SELECT max(id) FROM searches WHERE run = ?) "
        "AND settings = ?",
        "INSERT INTO searches (run, settings) VALUES (?, ?) RETURNING id"};
    bool ok = true;
    for (int i = 0; ok && store->search == 0 && i < 2; i++) {
        sqlite3_stmt *step = tune_database_prepare(store->database, steps[i], error);
        tune_database_bind(step, "is", store->run, settings);
        ok = run_once(step, &store->search, error);
    }
    return ok;
}

static bool weigh_contents(tune_store *store, trn_error *error) {
    int64_t seconds = 0;
    bool ok = run_once(
        tune_database_prepare(store->database, "SELECT total(seconds) FROM results", error),
        &seconds, error);
    store->seconds = (double)seconds;
    return ok &&
           tune_database_execute(store->database,
                                 seconds < SECONDS_WORTH_WAITING_FOR ? TUNE_DO_NOT_WAIT_FOR_DISK
                                                                     : TUNE_WAIT_FOR_DISK,
                                 error);
}

static bool add_seconds(tune_store *store, double seconds, trn_error *error) {
    bool was_cheap = store->seconds < SECONDS_WORTH_WAITING_FOR;
    store->seconds += seconds;
    return !was_cheap || store->seconds < SECONDS_WORTH_WAITING_FOR ||
           tune_database_execute(store->database, TUNE_WAIT_FOR_DISK, error);
}

static bool prepare_statements(tune_store *store, trn_error *error) {
    sqlite3 *database = store->database;
    return (store->add_offers = tune_database_prepare(
                database, "INSERT OR IGNORE INTO offers VALUES (?, ?)", error)) &&
           (store->add_result = tune_database_prepare(
                database,
                "INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, "
                "nullif(?, 0), ?, nullif(?, 0), nullif(?, 0))",
                error)) &&
           (store->find =
                tune_database_prepare(database, SELECT_OUTCOME "AND request = ?2", error));
}

tune_store *tune_store_open(const char *folder, tune_run *run, trn_error *error) {
    tune_store *store = calloc(1, sizeof *store);
    if (!store) {
        error_no_memory(error);
        return NULL;
    }
    store->database = tune_database_open(folder, true, error);
    if (store->database && weigh_contents(store, error) && enter_run(store, run, error) &&
        forget_lower_limits(store, run->limits, error) && count_results(store, run, error) &&
        enter_search(store, run->settings, error) && prepare_statements(store, error) &&
        (!run->replayed || tune_database_execute(store->database, "BEGIN", error)))
        return store;
    tune_store_close(store);
    return NULL;
}

void tune_store_close(tune_store *store) {
    if (!store)
        return;
    sqlite3_finalize(store->add_offers);
    sqlite3_finalize(store->add_result);
    sqlite3_finalize(store->find);
    sqlite3_close(store->database);
    free(store);
}

bool tune_store_add(tune_store *store, tune_place place, const tune_outcome *outcome,
                    trn_error *error) {
    int64_t offers = outcome->points ? (int64_t)hash_string(0, outcome->points) : 0;
    tune_database_bind(store->add_offers, "is", offers, outcome->points);
    tune_database_bind(store->add_result, "iiiiisdsdisdi", store->run, (int64_t)place.request,
                       store->search, place.position, place.repeat, outcome->design, outcome->value,
                       outcome->failure, outcome->seconds, offers, outcome->details,
                       outcome->exceeded.seconds, outcome->exceeded.mib);
    /* One commit for both, since each may wait for the disk. */
    if (!add_seconds(store, outcome->seconds, error) ||
        !tune_database_execute(store->database, "SAVEPOINT result", error))
        return false;
    bool added = (!outcome->points || tune_database_run(store->add_offers, NULL, error)) &&
                 tune_database_run(store->add_result, NULL, error);
    return tune_database_execute(store->database, "RELEASE result", added ? error : NULL) && added;
}

static bool copy_column(sqlite3_stmt *row, int column, char **copy) {
    const char *text = tune_database_text(row, column);
    return !text || (*copy = strdup(text));
}

/* Steps to the next row of a SELECT_OUTCOME. At the end `outcome->design` is NULL. */
static bool next_outcome(sqlite3_stmt *rows, tune_outcome *outcome, trn_error *error) {
    *outcome = (tune_outcome){0};
    int status = sqlite3_step(rows);
    if (status != SQLITE_ROW)
        return status == SQLITE_DONE || tune_database_fail(sqlite3_db_handle(rows), error);
    outcome->value = tune_database_value(rows, 0);
    outcome->seconds = sqlite3_column_double(rows, 1);
    if (copy_column(rows, 2, &outcome->design) && outcome->design &&
        copy_column(rows, 3, &outcome->failure) && copy_column(rows, 4, &outcome->points) &&
        copy_column(rows, 5, &outcome->details))
        return true;
    tune_outcome_free(outcome);
    return error_no_memory(error);
}

bool tune_store_find(tune_store *store, uint64_t request, tune_outcome *outcome, trn_error *error) {
    *outcome = (tune_outcome){0};
    if (store->was_empty)
        return true;
    tune_database_bind(store->find, "ii", store->run, (int64_t)request);
    bool ok = next_outcome(store->find, outcome, error);
    sqlite3_reset(store->find);
    return ok;
}

/* `design` is NULL unless the query has a place for it. */
static bool find_first(tune_store *store, const char *query, const char *design,
                       tune_outcome *outcome, trn_error *error) {
    *outcome = (tune_outcome){0};
    sqlite3_stmt *rows = tune_database_prepare(store->database, query, error);
    tune_database_bind(rows, design ? "is" : "i", store->run, design);
    bool ok = rows && next_outcome(rows, outcome, error);
    sqlite3_finalize(rows);
    return ok;
}

bool tune_store_find_design(tune_store *store, const char *design, tune_outcome *outcome,
                            trn_error *error) {
    return find_first(store, SELECT_OUTCOME "AND design = ?2 AND value IS NOT NULL", design,
                      outcome, error);
}

bool tune_store_find_baseline(tune_store *store, tune_outcome *outcome, trn_error *error) {
    return find_first(store, SELECT_OUTCOME "AND repeat = 0 AND position = 0", NULL, outcome,
                      error);
}

bool tune_store_find_best(tune_store *store, tune_outcome *outcome, trn_error *error) {
    return find_first(
        store,
        SELECT_OUTCOME
        "AND repeat = 0 AND value IS NOT NULL ORDER BY value, search, position LIMIT 1",
        NULL, outcome, error);
}

bool tune_store_visit(tune_store *store, bool earlier_only,
                      void (*visit)(void *context, const tune_outcome *outcome), void *context,
                      trn_error *error) {
    if (store->was_empty)
        return true;
    sqlite3_stmt *rows = tune_database_prepare(
        store->database, SELECT_OUTCOME "AND search < ?2 AND repeat = 0 ORDER BY search, position",
        error);
    tune_database_bind(rows, "ii", store->run, store->search + !earlier_only);
    tune_outcome outcome;
    bool ok = rows != NULL;
    while (ok && (ok = next_outcome(rows, &outcome, error)) && outcome.design) {
        visit(context, &outcome);
        tune_outcome_free(&outcome);
    }
    sqlite3_finalize(rows);
    return ok;
}

bool tune_store_add_dependency(tune_store *store, const char *name, uint64_t digest,
                               trn_error *error) {
    sqlite3_stmt *add = tune_database_prepare(
        store->database, "INSERT OR IGNORE INTO dependencies VALUES (?, ?, ?)", error);
    tune_database_bind(add, "isi", store->run, name, (int64_t)digest);
    return run_once(add, NULL, error);
}

bool tune_store_visit_dependencies(tune_store *store,
                                   void (*visit)(void *context, const char *name, uint64_t digest),
                                   void *context, trn_error *error) {
    sqlite3_stmt *rows = tune_database_prepare(
        store->database, "SELECT name, digest FROM dependencies WHERE run = ?", error);
    if (!rows)
        return false;
    tune_database_bind(rows, "i", store->run);
    while (sqlite3_step(rows) == SQLITE_ROW)
        visit(context, tune_database_text(rows, 0), (uint64_t)sqlite3_column_int64(rows, 1));
    return sqlite3_finalize(rows) == SQLITE_OK || tune_database_fail(store->database, error);
}

bool tune_store_retire_run(tune_store *store, trn_error *error) {
    sqlite3_stmt *retire = tune_database_prepare(
        store->database,
        "UPDATE runs SET fingerprint = fingerprint || ' stale ' || id WHERE id = ?", error);
    tune_database_bind(retire, "i", store->run);
    return run_once(retire, NULL, error);
}

bool tune_store_set_summary(tune_store *store, const char *json, trn_error *error) {
    sqlite3_stmt *update =
        tune_database_prepare(store->database, "UPDATE runs SET summary = ? WHERE id = ?", error);
    tune_database_bind(update, "si", json, store->run);
    return run_once(update, NULL, error) &&
           (sqlite3_get_autocommit(store->database) ||
            tune_database_execute(store->database, "COMMIT", error));
}
