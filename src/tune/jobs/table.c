/* Reads a table, and replays a search on it. */
#include "tune/jobs/table.h"

#include "base/csv.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/numeric.h"
#include "tune/session/session.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct table_reader {
    tune_table *table;
    const char *path;
    csv_table csv;
    tune_objective objective;
    tune_columns columns;
    tune_id_list row;
    intern_table spellings; /* of cells, so that each is converted once */
    tune_id_list symbols;   /* by spelling */
} table_reader;

static bool read_header(table_reader *in, trn_error *error) {
    const csv_row *header = &in->csv.rows.items[0];
    if (header->count < 2)
        return error_set(error,
                         "%s:%zu: expected a header that names the parameters, then the value",
                         in->path, header->line);
    if (header->count > LIMIT_NESTING + 1)
        return error_set(error, "%s:%zu: more than the limit of %d parameters", in->path,
                         header->line, LIMIT_NESTING);
    if (!tune_columns_find(&in->columns, &in->csv, in->objective, error))
        return error_prefix(error, "%s", in->path);
    const char *value_name = csv_cell(&in->csv, 0, in->columns.value);
    double number;
    if (csv_number(value_name, &number))
        return error_set(error, "%s:%zu: expected a header that names the columns, not a number",
                         in->path, header->line);
    snprintf(in->table->unit, sizeof in->table->unit, "%s%s", in->objective.maximize ? "1/" : "",
             in->columns.unit ? in->columns.unit : value_name);
    return in->csv.rows.count > 1 || error_set(error, "%s: the table has no rows", in->path);
}

/* 16, 16.0 and 1.6e1 are one value. */
static uint32_t symbol_of(table_reader *in, const char *cell) {
    tune_space *space = &in->table->space;
    uint32_t spelling = intern_add(&in->spellings, cell, strlen(cell));
    if (spelling == in->symbols.count) {
        double number;
        json_t *id = !csv_number(cell, &number) ? json_text(cell)
                     : number == floor(number) && fabs(number) < 0x1p53
                         ? json_integer((json_int_t)number)
                         : json_real(number);
        uint32_t symbol = tune_space_add_symbol(space, id);
        space->failed |= !VEC_PUSH(&in->symbols, symbol);
        json_decref(id);
    }
    space->failed |= spelling >= in->symbols.count;
    return space->failed ? 0 : in->symbols.items[spelling];
}

static bool read_value(const table_reader *in, size_t row, double *value, trn_error *error) {
    static const char *const failures[] = {"",    "-",   "NA",   "N/A",  "#N/A",
                                           "NaN", "inf", "null", "None", "failed"};
    const char *cell = csv_cell(&in->csv, row, in->columns.value);
    *value = INFINITY;
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (strcasecmp(cell, failures[i]) == 0)
            return true;
    if (!csv_number(cell, value))
        return error_set(error,
                         "%s:%zu: the value '%s' is not a plain number such as 1234.5; leave it "
                         "empty for a failure",
                         in->path, in->csv.rows.items[row].line, cell);
    *value = *value <= 0 ? INFINITY : in->objective.maximize ? 1 / *value : *value;
    return true;
}

static bool read_row(table_reader *in, size_t row, trn_error *error) {
    const csv_row *cells = &in->csv.rows.items[row];
    tune_table *table = in->table;
    size_t columns = in->csv.rows.items[0].count;
    if (cells->width <= (size_t)in->columns.value || cells->count > columns)
        return error_set(error, "%s:%zu: %zu columns, but the header has %zu", in->path,
                         cells->line, cells->width, columns);
    double value;
    if (!read_value(in, row, &value, error))
        return false;
    for (size_t i = 0; i < in->row.count; i++)
        in->row.items[i] = symbol_of(in, csv_cell(&in->csv, row, in->columns.parameters.items[i]));
    uint32_t design = tune_space_add_design(&table->space, TUNE_IDS(&in->row));
    if (table->space.failed)
        return error_no_memory(error);
    if (design < table->values.count)
        return table->values.items[design] == value ||
               error_set(error, "%s:%zu: an earlier row has the same parameters and another value",
                         in->path, cells->line);
    return (VEC_PUSH(&table->values, value) && VEC_PUSH(&table->space.listed, design)) ||
           error_no_memory(error);
}

static bool add_parameters(table_reader *in, trn_error *error) {
    tune_space *space = &in->table->space;
    tune_id_list column = {0};
    bool ok = VEC_RESIZE(&column, space->listed.count) || error_no_memory(error);
    for (size_t depth = 0; ok && depth < in->row.count; depth++) {
        for (size_t row = 0; row < column.count; row++)
            column.items[row] = tune_space_design(space, space->listed.items[row]).items[depth];
        ok = tune_flat_add_parameter(space,
                                     csv_cell(&in->csv, 0, in->columns.parameters.items[depth]),
                                     TUNE_IDS(&column), error);
    }
    VEC_FREE(&column);
    return (ok && tune_flat_finish(space, error)) || error_prefix(error, "%s", in->path);
}

static bool read_table(table_reader *in, trn_error *error) {
    if (!read_header(in, error))
        return false;
    if (in->columns.parameters.count == 0)
        return error_set(error, "%s: no column holds a parameter", in->path);
    /* Design 0 is the empty one. */
    if (!VEC_RESIZE(&in->row, in->columns.parameters.count) ||
        !VEC_PUSH(&in->table->values, INFINITY))
        return error_no_memory(error);
    for (size_t row = 1; row < in->csv.rows.count; row++)
        if (!read_row(in, row, error))
            return false;
    return add_parameters(in, error);
}

bool tune_table_read(tune_table *table, const char *path, tune_objective objective,
                     trn_error *error) {
    *table = (tune_table){0};
    table_reader in = {.table = table, .path = path, .objective = objective};
    bool ok = tune_space_init(&table->space, error) && csv_read(path, &in.csv, error) &&
              read_table(&in, error);
    csv_free(&in.csv);
    VEC_FREE(&in.columns.parameters);
    VEC_FREE(&in.row);
    intern_free(&in.spellings);
    VEC_FREE(&in.symbols);
    return ok;
}

void tune_table_free(tune_table *table) {
    tune_space_free(&table->space);
    VEC_FREE(&table->values);
}

typedef struct table_client {
    tune_client base;
    tune_table table;
} table_client;

static double look_up(tune_client *client, uint32_t design, const char **failure) {
    const tune_table *table = &((table_client *)client)->table;
    *failure = "no value in the table";
    return design < table->values.count ? table->values.items[design] : INFINITY;
}

/* Of what was read, so that it holds for a pipe, and for the same table saved in another way. */
static uint64_t fingerprint(const tune_table *table) {
    const tune_space *space = &table->space;
    buffer text = {0};
    tune_space_write_shape(space, space->flat->shape, &text);
    uint64_t hash = hash_string(0, buffer_text(&text));
    VEC_FOREACH (design, &space->listed) {
        buffer_clear(&text);
        tune_space_write_design(space, tune_space_design(space, *design), &text);
        buffer_append(&text, &table->values.items[*design], sizeof(double));
        hash = hash_bytes(hash, buffer_text(&text), text.size);
    }
    buffer_free(&text);
    return hash;
}

bool tune_run_table(const tune_setup *setup, const char *path, tune_objective objective,
                    tune_result *result, trn_error *error) {
    table_client client = {
        .base = {.space = &client.table.space, .unit = client.table.unit, .look_up = look_up}};
    bool ok = tune_table_read(&client.table, path, objective, error);
    client.base.fingerprint = ok && setup->request->folder ? fingerprint(&client.table) : 0;
    ok = ok && tune_session_run(setup, &client.base, result, error);
    tune_table_free(&client.table);
    return ok;
}
