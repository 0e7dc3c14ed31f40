/* Numbers as spreadsheets spell them: with either decimal mark, and marks between thousands. */
#include "base/csv_steps.h"
#include "base/decimal.h"
#include "base/numeric.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

enum { MOST_RESPELLED = 1024, NUMBER_BYTES = 64 };

bool csv_number(const char *cell, double *value) {
    if (!*cell || cell[strspn(cell, DIGITS "+-.eE")])
        return false;
    char *end;
    *value = decimal_parse(cell, &end);
    return !*end && isfinite(*value);
}

/* The length of the mark between thousands at `text`, or 0. */
static size_t group_mark_length(const char *text, char decimal_mark) {
    static const char *const spaces[] = {NO_BREAK_SPACE, "\xE2\x80\xAF", "\xE2\x80\x99", "'"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    }
    return *text == (decimal_mark == '.' ? ',' : '.');
}

/* Writes `cell` as C spells a number, if it is one with that decimal mark. It gets no longer. */
static bool respell(const char *cell, char decimal_mark, char plain[NUMBER_BYTES]) {
    if (strlen(cell) >= NUMBER_BYTES)
        return false;
    size_t sign = *cell == '-' || *cell == '+', digits = strspn(cell + sign, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && cell[sign] != '0';
    char *out = mempcpy(plain, cell, sign + digits);
    const char *at = cell + sign + digits;
    for (size_t mark; may_group && (mark = group_mark_length(at, decimal_mark)); at += mark + 3) {
        if (strspn(at + mark, DIGITS) != 3)
            return false;
        out = mempcpy(out, at + mark, 3);
    }
    memcpy(out, at, strlen(at) + 1);
    if (*at == '.' || *at == ',')
        *out = *at == decimal_mark ? '.' : ',';
    double number;
    return csv_number(plain, &number);
}

typedef struct column_marks {
    bool needs_point, needs_comma; /* as the decimal mark: 0,55 shows what the comma in 12,263 is */
    bool holds_lists, holds_whole, has_unclear_comma;
    size_t unclear_point; /* a row with a number such as 1.250, or 0 */
} column_marks;

static column_marks find_marks(const csv_table *table, int column) {
    column_marks marks = {0};
    for (size_t row = 1; row < table->rows.count; row++) {
        const char *cell = csv_cell(table, row, column);
        if (!cell[strspn(cell, DIGITS)]) {
            marks.holds_whole |= *cell != '\0';
            continue;
        }
        char plain[NUMBER_BYTES];
        bool by_point = respell(cell, '.', plain), by_comma = respell(cell, ',', plain);
        if (!by_point && !by_comma && !cell[strspn(cell, DIGITS ",.")])
            return (column_marks){.holds_lists = true};
        marks.needs_point |= by_point && !by_comma;
        marks.needs_comma |= by_comma && !by_point;
        marks.has_unclear_comma |= by_point && by_comma && strchr(cell, ',');
        if (by_point && by_comma && strchr(cell, '.'))
            marks.unclear_point = row;
    }
    return marks;
}

/* A column that does not tell goes by the `table`. 0 if neither does, or it holds lists. */
static char decimal_mark(column_marks own, column_marks table) {
    if (own.holds_lists || (own.needs_point && own.needs_comma))
        return 0;
    if (own.needs_point || own.needs_comma)
        return own.needs_point ? '.' : ',';
    if (table.needs_comma && !table.needs_point)
        return ',';
    return own.has_unclear_comma ? 0 : '.';
}

/* Semicolons hint at a language with decimal commas, in which 980 is followed by 1.250. */
static bool is_unclear(const csv_table *table, column_marks own, column_marks all) {
    return own.unclear_point && !own.needs_point && !own.needs_comma &&
           (all.needs_comma ? all.needs_point
                            : !all.needs_point && own.holds_whole && table->separator == ';');
}

bool csv_respell_numbers(csv_table *table, const char *path, trn_error *error) {
    column_marks marks[MOST_RESPELLED], all = {0};
    int count = (int)MIN(table->rows.items[0].count, MOST_RESPELLED);
    for (int column = 0; column < count; column++) {
        marks[column] = find_marks(table, column);
        all.needs_point |= marks[column].needs_point;
        all.needs_comma |= marks[column].needs_comma && table->separator != ',';
    }
    for (int column = 0; column < count; column++) {
        size_t unclear = marks[column].unclear_point;
        if (is_unclear(table, marks[column], all))
            return error_set(error,
                             "%s:%zu: the point in '%s' may mark decimals or thousands; save the "
                             "table with no mark between thousands, and commas between cells",
                             path, table->rows.items[unclear].line,
                             csv_cell(table, unclear, column));
        char mark = decimal_mark(marks[column], all), plain[NUMBER_BYTES];
        for (size_t row = 1; mark && row < table->rows.count; row++) {
            const char *cell = csv_cell(table, row, column);
            if (cell[strspn(cell, DIGITS)] && respell(cell, mark, plain))
                memcpy(table->text.data + (cell - table->text.data), plain, strlen(plain) + 1);
        }
    }
    return true;
}
