/* Finds the table among the titles, export details and comments around it. */
#include "base/csv_steps.h"
#include "base/numeric.h"

#include <string.h>
#include <strings.h>

enum { SNIFFED_COLUMNS = 64 };

static bool is_label(const char *cell, const char *const *labels) {
    size_t length = strcspn(cell, ":");
    for (; *labels; labels++)
        if (strlen(*labels) == length && strncasecmp(cell, *labels, length) == 0)
            return true;
    return false;
}

bool csv_is_total(const char *cell) {
    return is_label(
        cell, (const char *[]){"total", "totals", "subtotal", "grand total", "overall", NULL});
}

bool csv_is_statistic(const char *cell) {
    return is_label(cell, (const char *[]){"sum", "mean", "average", "avg", "median", "geomean",
                                           "min", "minimum", "max", "maximum", "best", "std",
                                           "stdev", "count", NULL});
}

static bool is_comment(const csv_table *table, size_t row) {
    const char *cell = csv_cell(table, row, 0);
    return strncmp(cell, "```", 3) == 0 || (cell[0] == '#' && strcmp(cell, "#N/A") != 0);
}

/* Marks the columns that most of the first rows fill. The first may be an index with no name. */
static void find_used_columns(const csv_table *table, bool used[SNIFFED_COLUMNS]) {
    size_t filled[SNIFFED_COLUMNS] = {0}, rows = 0;
    for (size_t row = 0; row < MIN(table->rows.count, CSV_SNIFFED_ROWS); row++) {
        if (table->rows.items[row].count == 1 || is_comment(table, row))
            continue;
        rows++;
        for (int column = 1; column < SNIFFED_COLUMNS; column++)
            filled[column] += *csv_cell(table, row, column) != '\0';
    }
    for (int column = 0; column < SNIFFED_COLUMNS; column++)
        used[column] = 2 * filled[column] > rows;
}

typedef enum row_kind { ROW_TITLE, ROW_NAMES, ROW_DATA } row_kind;

static row_kind classify_row(const csv_table *table, size_t row, const bool *used) {
    bool has_number = false;
    for (int column = 0; column < SNIFFED_COLUMNS; column++) {
        const char *cell = csv_cell(table, row, column);
        double number;
        if (used[column] && !*cell)
            return ROW_TITLE;
        has_number |= csv_number(cell, &number);
    }
    return table->rows.items[row].count == 1 ? ROW_TITLE : has_number ? ROW_DATA : ROW_NAMES;
}

/* The first row above the data that names every used column. It is a comment only if no other row
 * will do, as with numpy.savetxt. Failing that, the first wide row, for the caller to refuse. */
static size_t find_header(const csv_table *table) {
    bool used[SNIFFED_COLUMNS];
    find_used_columns(table, used);
    size_t commented = SIZE_MAX, wide = SIZE_MAX;
    for (size_t row = 0; row < MIN(table->rows.count, CSV_SNIFFED_ROWS); row++) {
        row_kind kind = classify_row(table, row, used);
        if (is_comment(table, row)) {
            commented = kind == ROW_NAMES ? row : commented;
            continue;
        }
        if (kind == ROW_NAMES)
            return row;
        if (table->rows.items[row].count > 1)
            wide = MIN(wide, row);
        if (kind == ROW_DATA)
            break;
    }
    return commented != SIZE_MAX ? commented : wide != SIZE_MAX ? wide : 0;
}

void csv_find_table(csv_table *table) {
    size_t header = find_header(table), kept = 0, unnamed = 0;
    const char **names = &table->cells.items[table->rows.items[header].first];
    names[0] += strspn(names[0], "# ");
    while (unnamed + 1 < table->rows.items[header].count && !*names[unnamed])
        unnamed++;
    size_t width = table->rows.items[header].width;
    for (size_t index = header; index < table->rows.count; index++) {
        csv_row row = table->rows.items[index];
        bool is_remark = is_comment(table, index) && (row.width != width || row.count == 1 ||
                                                      csv_cell(table, index, 0)[1] == ' ');
        const char *label = unnamed ? csv_cell(table, index, 0) : "";
        is_remark |= csv_is_total(label) || csv_is_statistic(label);
        if (index == header || (!is_remark && row.count > unnamed))
            table->rows.items[kept++] =
                (csv_row){row.first + unnamed, row.count - unnamed, row.width - unnamed, row.line};
    }
    table->rows.count = kept;
}
