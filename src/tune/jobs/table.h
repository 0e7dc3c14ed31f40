/* A table of measured results as a flat space: a column for each parameter, and one for the value.
 */
#ifndef TRNTUNE_TUNE_JOBS_TABLE_H
#define TRNTUNE_TUNE_JOBS_TABLE_H

#include "tune/jobs/columns.h"
#include "tune/space/space.h"

typedef struct tune_table {
    tune_space space;
    VEC(double) values; /* by design; infinity for a failure */
    char unit[32];
} tune_table;

/* A value that is to be maximised is held as its reciprocal. Free the table even if this fails. */
bool tune_table_read(tune_table *table, const char *path, tune_objective objective,
                     trn_error *error);
void tune_table_free(tune_table *table);

#endif
