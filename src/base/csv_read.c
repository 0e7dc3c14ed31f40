/* Splits a table in place: each cell is rewritten over its own text and ended with a zero. */
#include "base/csv.h"

#include "base/csv_steps.h"
#include "base/input.h"
#include "base/numeric.h"

#include <ctype.h>
#include <string.h>

/* The candidate that stands in the most of the first lines, outside quotes; tabs win a tie. */
static char find_separator(const char *text) {
    static const char candidates[] = "\t;,";
    int lines_with[3] = {0}, seen = 0, lines = 0;
    bool quoted = false;
    for (const char *at = text; *at && lines < CSV_SNIFFED_ROWS; at++) {
        const char *found = strchr(candidates, *at);
        quoted ^= *at == '"';
        if (*at == '\n') {
            lines += seen != 0;
            seen = 0;
        } else if (found && !quoted && !(seen & 1 << (found - candidates))) {
            seen |= 1 << (found - candidates);
            lines_with[found - candidates]++;
        }
    }
    int best = 0;
    for (int i = 1; i < 3; i++)
        best = lines_with[i] > lines_with[best] ? i : best;
    return candidates[best];
}

/* Web pages leave no-break spaces. Those between digits mark thousands, and stay. */
static void plain_spaces(char *text) {
    char *out = text;
    for (const char *at = text; *at; out++) {
        bool is_space =
            strncmp(at, NO_BREAK_SPACE, 2) == 0 &&
            !(out > text && isdigit((unsigned char)out[-1]) && isdigit((unsigned char)at[2]));
        *out = (char)(is_space ? ' ' : *at);
        at += 1 + is_space;
    }
    *out = '\0';
}

/* Returns what ended the cell, and leaves `*cursor` after it. -1 is a quote that never closes. */
static int split_cell(char **cursor, char separator, const char **cell, size_t *line) {
    char *at = *cursor;
    while (*at == ' ')
        at++;
    char *out = at;
    *cell = at;
    if (*at == '"') {
        for (at++; *at != '"' || *++at == '"'; at++) {
            if (!*at)
                return -1;
            *line += *at == '\n';
            *out++ = *at;
        }
    }
    while (*at && *at != separator && *at != '\n')
        *out++ = *at++;
    int end = (unsigned char)*at;
    *cursor = at + (end != 0);
    while (out > *cell && isspace((unsigned char)out[-1]))
        out--;
    *out = 0;
    return end;
}

static bool split_rows(csv_table *table, const char *path, trn_error *error) {
    size_t line = 1;
    for (char *at = table->text.data; *at; line++) {
        csv_row row = {.first = table->cells.count, .line = line};
        for (int end = (unsigned char)table->separator; end == (unsigned char)table->separator;) {
            const char *cell;
            if ((end = split_cell(&at, table->separator, &cell, &line)) < 0)
                return error_set(error, "%s:%zu: a quote is never closed", path, row.line);
            if (!VEC_PUSH(&table->cells, cell))
                return error_no_memory(error);
            if (*cell)
                row.count = table->cells.count - row.first;
        }
        row.width = table->cells.count - row.first;
        if (row.count && !VEC_PUSH(&table->rows, row))
            return error_no_memory(error);
    }
    return table->rows.count || error_set(error, "%s is empty", path);
}

bool csv_read(const char *path, csv_table *table, trn_error *error) {
    *table = (csv_table){0};
    if (!input_read_text(path, &table->text, error))
        return false;
    plain_spaces(table->text.data);
    table->separator = find_separator(table->text.data);
    if (split_rows(table, path, error)) {
        csv_find_table(table);
        if (csv_respell_numbers(table, path, error))
            return true;
    }
    csv_free(table);
    return false;
}

void csv_free(csv_table *table) {
    VEC_FREE(&table->rows);
    VEC_FREE(&table->cells);
    buffer_free(&table->text);
}

void csv_write_cell(buffer *out, const char *text) {
    double number;
    bool formula = *text && strchr("=+-@\t\r", *text) && !csv_number(text, &number);
    bool quoted = strpbrk(text, ",;\"\r\n\t") || *text == ' ';
    buffer_add(out, quoted ? "\"" : "");
    buffer_add(out, formula ? "'" : "");
    for (; *text; text++) {
        buffer_append(out, text, 1);
        buffer_add(out, *text == '"' ? "\"" : "");
    }
    buffer_add(out, quoted ? "\"" : "");
}
