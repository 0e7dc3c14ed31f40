/* Opening the run store, and its schema. */
#include "tune/store/database.h"

#include "base/path.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>

#define APPLICATION_ID 1414680148 /* "TRNT" */
#define SCHEMA_VERSION 1
#define BUSY_MILLISECONDS 10000

#define TEXT_OF(number) #number
#define SET_PRAGMA(name, number) "PRAGMA " #name " = " TEXT_OF(number) ";"

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE runs (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  fingerprint TEXT NOT NULL UNIQUE, -- of all that the scores depend on\n"
    "  subject TEXT NOT NULL,\n"
    "  unit TEXT NOT NULL,\n"
    "  parameters TEXT,                  -- of a flat space, as in offers.points\n"
    "  created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,\n"
    "  opened INTEGER NOT NULL,          -- highest for the run that was last tuned\n"
    "  summary TEXT                      -- the result of `tune --json`, without its history\n"
    ");"
    "CREATE TABLE searches (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  run INTEGER NOT NULL REFERENCES runs,\n"
    "  settings TEXT NOT NULL\n"
    ");"
    "CREATE TABLE offers (\n"
    "  id INTEGER PRIMARY KEY,           -- a hash of the points\n"
    "  points TEXT NOT NULL              -- [{\"name\": ..., \"ids\": [...]}, ...]\n"
    ");"
    "CREATE TABLE results (\n"
    "  run INTEGER NOT NULL REFERENCES runs,\n"
    "  request INTEGER NOT NULL,         -- a hash of what the child was asked\n"
    "  search INTEGER NOT NULL REFERENCES searches,\n"
    "  position INTEGER NOT NULL,        -- among the search's proposals; 0 is the baseline\n"
    "  repeat INTEGER NOT NULL,          -- 0 in the search, above 0 when confirming\n"
    "  design TEXT NOT NULL,             -- the plan ids, as a JSON list\n"
    "  value REAL,                       -- null for a failure\n"
    "  failure TEXT,\n"
    "  seconds REAL NOT NULL,\n"
    "  offers INTEGER REFERENCES offers,\n"
    "  details TEXT,                     -- {\"input\": fingerprint, \"dumps\": [...]}\n"
    "  exceeded_seconds REAL,            -- the limit that ended the child, if one did\n"
    "  exceeded_mib INTEGER,\n"
    "  UNIQUE (run, request)\n"
    ");" SET_PRAGMA(application_id, APPLICATION_ID)
        SET_PRAGMA(user_version, SCHEMA_VERSION) "COMMIT;";

/* Stores of version 1 may lack this table, and get it when a tuner opens them. */
static const char dependencies[] =
    "CREATE TABLE IF NOT EXISTS dependencies (\n"
    "  run INTEGER NOT NULL REFERENCES runs,\n"
    "  name TEXT NOT NULL,               -- 'file PATH' or 'variable NAME', which a child read\n"
    "  digest INTEGER NOT NULL,\n"
    "  UNIQUE (run, name)\n"
    ")";

/* WAL mode needs memory that all users share, which two hosts cannot; a rollback journal needs
 * only locks. Leaving WAL mode first moves in what a -wal file holds. */
static const char journal[] = "PRAGMA journal_mode = DELETE";

bool tune_database_fail(sqlite3 *database, trn_error *error) {
    /* SQLite's "disk I/O error" does not say that the disk is full. */
    if ((sqlite3_errcode(database) & 0xFF) == SQLITE_IOERR &&
        (errno = sqlite3_system_errno(database)))
        return error_errno(error, "%s: %s", sqlite3_db_filename(database, "main"),
                           sqlite3_errmsg(database));
    return error_set(error, "%s: %s", sqlite3_db_filename(database, "main"),
                     sqlite3_errmsg(database));
}

sqlite3_stmt *tune_database_prepare(sqlite3 *database, const char *sql, trn_error *error) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK)
        tune_database_fail(database, error);
    return statement;
}

void tune_database_bind(sqlite3_stmt *statement, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    for (int place = 1; statement && *types; place++, types++) {
        if (*types == 'i') {
            sqlite3_bind_int64(statement, place, va_arg(arguments, int64_t));
        } else if (*types == 's') {
            sqlite3_bind_text(statement, place, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else {
            double number = va_arg(arguments, double);
            sqlite3_bind_double(statement, place, isfinite(number) ? number : NAN);
        }
    }
    va_end(arguments);
}

bool tune_database_run(sqlite3_stmt *statement, int64_t *number, trn_error *error) {
    if (!statement)
        return false;
    int status = sqlite3_step(statement);
    if (status == SQLITE_ROW && number)
        *number = sqlite3_column_int64(statement, 0);
    return sqlite3_reset(statement) == SQLITE_OK ||
           tune_database_fail(sqlite3_db_handle(statement), error);
}

double tune_database_value(sqlite3_stmt *statement, int column) {
    return sqlite3_column_type(statement, column) == SQLITE_NULL
               ? INFINITY
               : sqlite3_column_double(statement, column);
}

static bool ask(sqlite3 *database, const char *sql, int64_t *number, trn_error *error) {
    sqlite3_stmt *statement = tune_database_prepare(database, sql, error);
    bool ok = tune_database_run(statement, number, error);
    sqlite3_finalize(statement);
    return ok;
}

bool tune_database_execute(sqlite3 *database, const char *sql, trn_error *error) {
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ||
           tune_database_fail(database, error);
}

static bool check_and_set_up(sqlite3 *database, const char *path, bool write, trn_error *error) {
    int64_t application = 0, version = 0, tables = 0;
    sqlite3_busy_timeout(database, BUSY_MILLISECONDS);
    if (!ask(database, "PRAGMA application_id", &application, error) ||
        !ask(database, "PRAGMA user_version", &version, error) ||
        !ask(database, "SELECT count(*) FROM sqlite_master", &tables, error))
        return false;
    if (application != APPLICATION_ID && (tables > 0 || !write))
        return error_set(error, "%s: not a run store of trntune", path);
    if (version > SCHEMA_VERSION)
        return error_set(error, "%s: run store version %lld is newer than this trntune reads (%d)",
                         path, (long long)version, SCHEMA_VERSION);
    return !write ||
           (tune_database_execute(database, journal, error) &&
            (tables > 0 || (tune_database_execute(database, TUNE_DO_NOT_WAIT_FOR_DISK, error) &&
                            tune_database_execute(database, schema, error))) &&
            tune_database_execute(database, dependencies, error));
}

sqlite3 *tune_database_open(const char *folder, bool write, trn_error *error) {
    path_buffer path;
    if (!path_join(&path, folder, TUNE_STORE_FILE, error) ||
        !path_absolute(&path, path.text, error))
        return NULL;
    if (!write && !path_exists(path.text)) {
        error_set(error, "%s: no tuning run here (no " TUNE_STORE_FILE ")", folder);
        return NULL;
    }
    sqlite3 *database = NULL;
    int flags = SQLITE_OPEN_READWRITE | (write ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(path.text, &database, flags, NULL) != SQLITE_OK)
        error_set(error, "%s: %s", path.text, sqlite3_errmsg(database));
    else if (check_and_set_up(database, path.text, write, error))
        return database;
    sqlite3_close(database);
    return NULL;
}
