/* Reads a table of instruction timings:
 *
 *     chip  engine  instruction    dtype       partitions  size  time_ns  detail
 *     inf2  scalar  ACTIVATE copy  fp32->fp16  128         512   522      PSUM to SBUF
 */
#include "base/csv.h"
#include "cost/learned/samples.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Those before REQUIRED_COLUMNS must be there. */
enum { INSTRUCTION, SIZE, TIME, REQUIRED_COLUMNS };
enum { CHIP = REQUIRED_COLUMNS, ENGINE, DTYPE, PARTITIONS, DETAIL, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {
    "instruction", "size", "time_ns", "chip", "engine", "dtype", "partitions", "detail"};

/* An empty cell is 0. */
static bool read_number(const char *const *cells, int column, double *value, trn_error *error) {
    *value = 0;
    if (*cells[column] && (!csv_number(cells[column], value) || *value < 0 || *value > 1e12))
        return error_set(error, "%s must be a plain number from 0 to 1e12, not '%s'",
                         column_names[column], cells[column]);
    return column == TIME || *value == floor(*value) ||
           error_set(error, "%s must be a whole number, not '%s'", column_names[column],
                     cells[column]);
}

static bool add_row(const char *const *cells, learned_samples *samples, trn_error *error) {
    const target *chip = target_find(cells[CHIP]);
    if (*cells[CHIP] && !chip)
        return error_set(error, "unknown chip '%s'", cells[CHIP]);
    const char *arrow = strstr(cells[DTYPE], "->");
    sample_text text = {.engine = cells[ENGINE],
                        .instruction = cells[INSTRUCTION],
                        .in_dtype = cells[DTYPE],
                        .out_dtype = arrow ? arrow : cells[DTYPE],
                        .from_psum = strncasecmp(cells[DETAIL], "PSUM", 4) == 0};
    return read_number(cells, PARTITIONS, &text.partitions, error) &&
           read_number(cells, SIZE, &text.size, error) &&
           read_number(cells, TIME, &text.ns, error) && samples_add(samples, chip, &text, error);
}

static bool add_rows(const char *path, const csv_table *table, const trn_options *options,
                     learned_samples *samples, trn_error *error) {
    int columns[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if ((columns[i] = csv_column(table, column_names[i])) < 0 && i < REQUIRED_COLUMNS)
            return error_set(error,
                             "%s has no column '%s'; a table of instruction timings needs "
                             "instruction, size and time_ns",
                             path, column_names[i]);
    }
    size_t earlier = samples->skipped, first_skipped = 0;
    for (size_t row = 1; row < table->rows.count; row++) {
        const csv_row *header = table->rows.items, *own = &table->rows.items[row];
        if (own->count > header->width)
            return error_set(error,
                             "%s:%zu: %zu columns, but the header has %zu; a cell that holds the "
                             "separator needs quotes",
                             path, own->line, own->count, header->width);
        const char *cells[COLUMN_COUNT];
        for (int i = 0; i < COLUMN_COUNT; i++)
            cells[i] = csv_cell(table, row, columns[i]);
        if (!add_row(cells, samples, error))
            return error_prefix(error, "%s:%zu", path, own->line);
        if (!first_skipped && samples->skipped > earlier)
            first_skipped = row;
    }
    if (first_skipped)
        log_message(options, TRN_LOG_WARNING,
                    "%s:%zu: skipped '%s': a row needs a known instruction, engine and dtype, a "
                    "size and a time (rows skipped: %zu)",
                    path, table->rows.items[first_skipped].line,
                    csv_cell(table, first_skipped, columns[INSTRUCTION]),
                    samples->skipped - earlier);
    return true;
}

bool samples_read_table(const char *path, const trn_options *options, learned_samples *samples,
                        trn_error *error) {
    csv_table table;
    if (!csv_read(path, &table, error))
        return false;
    bool read = add_rows(path, &table, options, samples, error);
    csv_free(&table);
    return read;
}
