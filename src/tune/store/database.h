/* What the run store's writer and reader share: the file, its schema, and SQLite's errors. */
#ifndef TRNTUNE_TUNE_STORE_DATABASE_H
#define TRNTUNE_TUNE_STORE_DATABASE_H

#include "base/error.h"

#include <sqlite3.h>

#define TUNE_STORE_FILE "tuning.sqlite"

/* A commit survives a kill either way, but only with the first does the file survive a power cut.
 */
#define TUNE_WAIT_FOR_DISK "PRAGMA synchronous = NORMAL"
#define TUNE_DO_NOT_WAIT_FOR_DISK "PRAGMA synchronous = OFF"

/* Opens FOLDER/tuning.sqlite, and refuses a file that is not ours or is of a newer version. Only
 * a writer creates it. */
sqlite3 *tune_database_open(const char *folder, bool write, trn_error *error);

/* Names the file and SQLite's last complaint, and returns false. */
bool tune_database_fail(sqlite3 *database, trn_error *error);

bool tune_database_execute(sqlite3 *database, const char *sql, trn_error *error);
sqlite3_stmt *tune_database_prepare(sqlite3 *database, const char *sql, trn_error *error);

/* Binds one argument for each letter of `types`: i for int64_t, d for a double (null unless it is
 * finite), s for a string (which may be NULL, and must last while the statement runs). */
void tune_database_bind(sqlite3_stmt *statement, const char *types, ...);

/* Runs a statement, and resets it. `number`, unless it is NULL, gets the first column of the first
 * row if there is one. */
bool tune_database_run(sqlite3_stmt *statement, int64_t *number, trn_error *error);

static inline const char *tune_database_text(sqlite3_stmt *statement, int column) {
    return (const char *)sqlite3_column_text(statement, column);
}

/* Null is a failure, so infinity. */
double tune_database_value(sqlite3_stmt *statement, int column);

#endif
