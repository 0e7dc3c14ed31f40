/* Tables of text as spreadsheets save them, read through base/input.h.
 *
 * The separator (tab, comma or semicolon) is found from the first lines. Quotes are undone, cells
 * are trimmed, and these are dropped: empty rows, comments, titles above the header, and an index
 * column with no name. Numbers are respelled as C spells them, where the table shows which of
 * comma and point is the decimal mark. */
#ifndef TRNTUNE_BASE_CSV_H
#define TRNTUNE_BASE_CSV_H

#include "base/buffer.h"
#include "base/vec.h"

typedef struct csv_row {
    size_t first, count; /* its cells, up to the last that is not empty */
    size_t width;        /* with the empty ones at its end */
    size_t line;
} csv_row;

typedef struct csv_table {
    VEC(csv_row) rows; /* the header is row 0 */
    VEC(const char *) cells;
    char separator;
    buffer text;
} csv_table;

/* A table with no rows is an error. On failure nothing is left to free. */
bool csv_read(const char *path, csv_table *table, trn_error *error);
void csv_free(csv_table *table);

/* "" past the end of the row, and for a negative column. */
const char *csv_cell(const csv_table *table, size_t row, int column);

/* By name, in any letter case and with spaces for underscores; -1 if there is none. */
int csv_column(const csv_table *table, const char *name);

/* A finite number and nothing else. */
bool csv_number(const char *cell, double *value);

/* Whether a cell reads as the label of a row that sums others up: "Total"; or "Mean" and such. */
bool csv_is_total(const char *cell);
bool csv_is_statistic(const char *cell);

/* Appends one cell, quoted if it must be. Text that a spreadsheet would run as a formula gets an
 * apostrophe in front. */
void csv_write_cell(buffer *out, const char *text);

#endif
