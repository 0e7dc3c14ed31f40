/* A column is judged by the words of its name: "Time (ms)", "time_ms" and "timeMs" are alike. */
#include "tune/jobs/columns.h"

#include "base/intern.h"
#include "base/numeric.h"
#include "base/suggest.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* What a name says. Where its words disagree, the later kind wins. */
typedef enum column_kind {
    COLUMN_OTHER,
    COLUMN_TIME,
    COLUMN_SIDE_TIME, /* of compiling, say */
    COLUMN_MERIT,     /* of which more may be better */
    COLUMN_SPREAD
} column_kind;

static const char *const kind_words[] = {
    [COLUMN_TIME] = "time times latency duration runtime elapsed walltime cycles",
    [COLUMN_SIDE_TIME] = "compile compilation build timeout",
    [COLUMN_MERIT] = "flops mflops gflops tflops tflop gflop tops gops throughput bandwidth gbps "
                     "speedup speed rate qps fps mfu utilization utilisation efficiency accuracy "
                     "score reward",
    [COLUMN_SPREAD] = "std stdev stddev sd stderr sem var variance deviation spread error err iqr "
                      "mad ci jitter"};

/* Beside a unit or a word for time, these still mean the time itself. */
static const char plain_words[] = "mean median avg average kernel exec execution run wall total in";

static const struct {
    const char *unit, *words;
} units[] = {{"ns", "ns nsec nanoseconds"},
             {"us", "us usec microseconds \xC2\xB5s \xCE\xBCs"},
             {"ms", "ms msec millis milliseconds"},
             {"s", "s sec secs seconds"}};

typedef struct column_name {
    column_kind kind;
    const char *unit;
    bool is_plain;
} column_name;

static bool is_among(const char *word, size_t length, const char *list) {
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == length && strncasecmp(at, word, length) == 0)
            return true;
        at += size;
    }
    return false;
}

static bool is_letter(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c > 0x7F;
}

static size_t word_length(const char *word) {
    size_t length = 1;
    while (is_letter(word[length]) &&
           !(islower((unsigned char)word[length - 1]) && isupper((unsigned char)word[length])))
        length++;
    return length;
}

static const char *unit_of(const char *word, size_t length) {
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (is_among(word, length, units[i].words))
            return units[i].unit;
    return NULL;
}

static column_kind kind_of(const char *word, size_t length) {
    for (column_kind kind = COLUMN_TIME; kind <= COLUMN_SPREAD; kind++)
        if (is_among(word, length, kind_words[kind]))
            return kind;
    return COLUMN_OTHER;
}

static column_name read_name(const csv_table *csv, int column) {
    const char *text = csv_cell(csv, 0, column);
    bool is_last = (size_t)column + 1 == csv->rows.items[0].count, is_divisor = false;
    column_name name = {.is_plain = true};
    bool says_time = false, unit_is_sure = false;
    for (const char *at = text; *at;) {
        is_divisor |= *at == '/';
        if (!is_letter(*at)) {
            at++;
            continue;
        }
        size_t length = word_length(at);
        const char *unit = unit_of(at, length);
        column_kind kind = unit && is_divisor ? COLUMN_MERIT : kind_of(at, length);
        says_time |= kind == COLUMN_TIME;
        name.kind = MAX(name.kind, kind);
        name.is_plain &= unit || kind == COLUMN_TIME || is_among(at, length, plain_words);
        if (unit && !is_divisor) {
            name.unit = unit;
            /* "S", "NS" and "tile_s" are as likely to be sizes. */
            unit_is_sure = at == text ? length > 2 || islower((unsigned char)at[length > 1])
                                      : length > 1 || strchr("([", at[-1]) || name.is_plain;
            unit_is_sure &= at > text || length > 1;
        }
        is_divisor = is_among(at, length, "per");
        at += length;
    }
    if (name.unit && (unit_is_sure || is_last))
        name.kind = MAX(name.kind, COLUMN_TIME);
    if (name.kind == COLUMN_SIDE_TIME && !says_time && !name.unit)
        name.kind = COLUMN_OTHER;
    return name;
}

static bool holds_fractions(const csv_table *csv, int column) {
    double number;
    for (size_t row = 1; row < csv->rows.count; row++)
        if (csv_number(csv_cell(csv, row, column), &number) && number != floor(number))
            return true;
    return false;
}

static int count_of(const csv_table *csv) {
    return (int)csv->rows.items[0].count;
}

/* As in designs.csv, where every other column is a parameter whatever its name. */
static bool ends_in_value(const csv_table *csv) {
    return strcasecmp(csv_cell(csv, 0, count_of(csv) - 1), "value") == 0;
}

static bool find_named(const csv_table *csv, const char *name, int *value, trn_error *error) {
    suggestion nearest = {.typed = name};
    for (int column = 0; column < count_of(csv); column++) {
        *value = column;
        if (strcasecmp(csv_cell(csv, 0, column), name) == 0)
            return true;
        suggest_consider(&nearest, csv_cell(csv, 0, column));
    }
    return (*value = csv_column(csv, name)) >= 0 ||
           error_usage(error, "there is no column '%s'%s", name, suggest_hint(&nearest, ""));
}

static bool find_value(const csv_table *csv, int *value, trn_error *error) {
    *value = count_of(csv) - 1;
    if (ends_in_value(csv))
        return true;
    int best_rank = 0, rival = -1;
    for (int column = 0; column < count_of(csv); column++) {
        column_name name = read_name(csv, column);
        int rank = name.kind == COLUMN_TIME ? 1 + name.is_plain : 0;
        if (rank > best_rank) {
            best_rank = rank;
            *value = column;
            rival = -1;
        } else if (rank > 0 && rank == best_rank) {
            rival = column;
        }
    }
    const char *name = csv_cell(csv, 0, *value);
    if (rival >= 0)
        return error_set(error, "both '%s' and '%s' hold times; choose with --minimize COLUMN",
                         name, csv_cell(csv, 0, rival));
    return best_rank > 0 || read_name(csv, *value).kind == COLUMN_OTHER ||
           error_set(error,
                     "no column is named as the run time, and a lower '%s' may not be better; "
                     "give --minimize COLUMN or --maximize COLUMN",
                     name);
}

/* "max" and "sum" may well be the values of a parameter, but not among numbers or alone in a row.
 */
static bool is_summary(const csv_table *csv, size_t row, const tune_columns *columns) {
    const char *label = "";
    size_t filled = 0;
    bool among_numbers = false;
    double number;
    VEC_FOREACH (column, &columns->parameters) {
        const char *cell = csv_cell(csv, row, *column);
        if (*cell && strcmp(cell, "-") != 0 && filled++ == 0) {
            label = cell;
            among_numbers = csv_number(csv_cell(csv, 1, *column), &number);
        }
    }
    if (csv_is_total(label))
        return among_numbers || filled == 1 || row + 1 == csv->rows.count;
    return filled == 0 || (filled == 1 && csv_is_statistic(label) &&
                           (among_numbers || columns->parameters.count > 1));
}

static void drop_summaries(csv_table *csv, const tune_columns *columns) {
    size_t kept = MIN(csv->rows.count, 2);
    for (size_t row = kept; row < csv->rows.count; row++)
        if (!is_summary(csv, row, columns))
            csv->rows.items[kept++] = csv->rows.items[row];
    csv->rows.count = kept;
}

/* Whether the parameters tell every two rows of different values apart. */
static bool are_enough(const csv_table *csv, const tune_columns *columns) {
    intern_table keys = {0};
    VEC(const char *) values = {0};
    buffer key = {0};
    bool enough = columns->parameters.count > 0;
    for (size_t row = 1; enough && row < csv->rows.count; row++) {
        if (row > 1 && is_summary(csv, row, columns))
            continue;
        buffer_clear(&key);
        VEC_FOREACH (column, &columns->parameters)
            buffer_append(&key, csv_cell(csv, row, *column),
                          strlen(csv_cell(csv, row, *column)) + 1);
        uint32_t seen = intern_add(&keys, key.data, key.size);
        const char *value = csv_cell(csv, row, columns->value);
        enough =
            seen < values.count ? strcmp(values.items[seen], value) == 0 : VEC_PUSH(&values, value);
    }
    buffer_free(&key);
    VEC_FREE(&values);
    intern_free(&keys);
    return enough;
}

/* Those before the value, unless they name a measurement. Others may be remarks or measurements
 * too, and count only if the rows need them. */
static bool list_parameters(const csv_table *csv, bool widely, tune_columns *columns) {
    columns->parameters.count = 0;
    for (int column = 0; column < count_of(csv); column++) {
        bool is_other = read_name(csv, column).kind == COLUMN_OTHER;
        bool counts = column < columns->value && (is_other || ends_in_value(csv));
        if (widely && !counts && column != columns->value)
            counts = (is_other || column < columns->value) && !holds_fractions(csv, column);
        if (counts && !VEC_PUSH(&columns->parameters, column))
            return false;
    }
    return true;
}

bool tune_columns_find(tune_columns *columns, csv_table *csv, tune_objective objective,
                       trn_error *error) {
    *columns = (tune_columns){0};
    if (objective.minimize && objective.maximize)
        return error_usage(error, "give only one of --minimize and --maximize");
    const char *named = objective.minimize ? objective.minimize : objective.maximize;
    if (!(named ? find_named(csv, named, &columns->value, error)
                : find_value(csv, &columns->value, error)))
        return false;
    column_name name = read_name(csv, columns->value);
    columns->unit = name.kind == COLUMN_MERIT ? NULL : name.unit;
    if (!list_parameters(csv, false, columns))
        return error_no_memory(error);
    bool has_others = columns->parameters.count + 1 < (size_t)count_of(csv);
    if (has_others && !are_enough(csv, columns) && !list_parameters(csv, true, columns))
        return error_no_memory(error);
    drop_summaries(csv, columns);
    return true;
}
