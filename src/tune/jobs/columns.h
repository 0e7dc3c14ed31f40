/* Tells from a table's header and cells which column holds the value, and which the parameters. */
#ifndef TRNTUNE_TUNE_JOBS_COLUMNS_H
#define TRNTUNE_TUNE_JOBS_COLUMNS_H

#include "base/csv.h"
#include "tune/job.h"

typedef struct tune_columns {
    int value;
    VEC(int) parameters;
    const char *unit; /* of time; else NULL */
} tune_columns;

/* Refuses a table that leaves the column or the direction open. Takes the rows that only sum the
 * others up, such as "Total", out of `csv`. Free `parameters` even if this fails. */
bool tune_columns_find(tune_columns *columns, csv_table *csv, tune_objective objective,
                       trn_error *error);

#endif
