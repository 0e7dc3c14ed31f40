/* What csv_read does once the cells are split. */
#ifndef TRNTUNE_BASE_CSV_STEPS_H
#define TRNTUNE_BASE_CSV_STEPS_H

#include "base/csv.h"

#define NO_BREAK_SPACE "\xC2\xA0"

enum { CSV_SNIFFED_ROWS = 200 };

/* Makes the header row 0. Drops titles, comments, and columns at the left that have no name. */
void csv_find_table(csv_table *table);

/* Rewrites numbers as C spells them, where the table shows its decimal mark. A point that could be
 * either mark is an error, since it would pass for a number. */
bool csv_respell_numbers(csv_table *table, const char *path, trn_error *error);

#endif
