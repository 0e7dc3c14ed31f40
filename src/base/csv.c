/* The cells and columns of a table. */
#include "base/csv.h"

#include "base/numeric.h"

#include <ctype.h>

const char *csv_cell(const csv_table *table, size_t row, int column) {
    const csv_row *at = &table->rows.items[row];
    return column >= 0 && (size_t)column < at->count ? table->cells.items[at->first + column] : "";
}

static bool same_name(const char *cell, const char *name) {
    for (; *cell && *name; cell++, name++) {
        if ((*cell == ' ' ? '_' : tolower((unsigned char)*cell)) != tolower((unsigned char)*name))
            return false;
    }
    return *cell == *name;
}

int csv_column(const csv_table *table, const char *name) {
    for (int i = 0; (size_t)i < MIN(table->rows.items[0].count, (size_t)INT32_MAX); i++) {
        if (same_name(csv_cell(table, 0, i), name))
            return i;
    }
    return -1;
}
