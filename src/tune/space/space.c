/* Interning symbols, points, designs and shapes, and spelling them as JSON again. */
#include "tune/space/space.h"

#include "tune/protocol.h"

#include <math.h>
#include <string.h>

static uint32_t add(tune_space *space, intern_table *table, const void *bytes, size_t size) {
    uint32_t number = intern_add(table, size ? bytes : "", size);
    space->failed |= number == INTERN_NONE;
    return number == INTERN_NONE ? 0 : number;
}

static double number_of(const json_t *id) {
    if (json_is_boolean(id))
        return json_is_true(id);
    if (!json_is_string(id))
        return json_is_number(id) ? json_number_value(id) : NAN;
    double number;
    return tune_number_parse(json_string_value(id), &number) && isfinite(number) ? number : NAN;
}

uint32_t tune_space_add_symbol(tune_space *space, const json_t *id) {
    buffer text = {0};
    tune_json_write(&text, id);
    space->failed |= text.failed || !VEC_RESERVE(&space->numbers, space->numbers.count + 1);
    uint32_t symbol = space->failed ? 0 : add(space, &space->symbols, text.data, text.size);
    if (!space->failed && symbol == space->numbers.count)
        space->numbers.items[space->numbers.count++] = number_of(id);
    buffer_free(&text);
    return symbol;
}

uint32_t tune_space_add_word(tune_space *space, const char *word) {
    json_t *id = json_loads(word, JSON_DECODE_ANY, NULL);
    buffer spelling = {0};
    if (json_is_number(id))
        tune_json_write(&spelling, id);
    if (!spelling.data || strcmp(spelling.data, word) != 0) {
        json_decref(id);
        id = json_text(word);
    }
    uint32_t symbol = tune_space_add_symbol(space, id);
    buffer_free(&spelling);
    json_decref(id);
    return symbol;
}

uint32_t tune_space_add_point(tune_space *space, uint32_t name, tune_ids plans) {
    tune_id_list all = {0};
    space->failed |= !VEC_PUSH(&all, name) || !VEC_APPEND(&all, plans.items, plans.count);
    uint32_t point =
        space->failed ? 0 : add(space, &space->points, all.items, all.count * sizeof(uint32_t));
    VEC_FREE(&all);
    return point;
}

uint32_t tune_space_add_design(tune_space *space, tune_ids ids) {
    return add(space, &space->designs, ids.items, ids.count * sizeof(uint32_t));
}

uint32_t tune_space_add_shape(tune_space *space, tune_ids points) {
    return add(space, &space->shapes, points.items, points.count * sizeof(uint32_t));
}

uint32_t tune_space_find_design(const tune_space *space, tune_ids ids) {
    return ids.count ? intern_find(&space->designs, ids.items, ids.count * sizeof(uint32_t)) : 0;
}

static void add_symbols(tune_space *space, const json_t *ids, tune_id_list *symbols) {
    symbols->count = 0;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        uint32_t symbol = tune_space_add_symbol(space, json_array_get(ids, i));
        space->failed |= !VEC_PUSH(symbols, symbol);
    }
}

uint32_t tune_space_add_json_design(tune_space *space, const json_t *design) {
    tune_id_list ids = {0};
    add_symbols(space, design, &ids);
    uint32_t number = tune_space_add_design(space, TUNE_IDS(&ids));
    VEC_FREE(&ids);
    return number;
}

uint32_t tune_space_add_json_shape(tune_space *space, const json_t *points) {
    tune_id_list shape = {0}, plans = {0};
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        uint32_t name = tune_space_add_symbol(space, json_object_get(point, "name"));
        add_symbols(space, json_object_get(point, "ids"), &plans);
        uint32_t number = tune_space_add_point(space, name, TUNE_IDS(&plans));
        space->failed |= !VEC_PUSH(&shape, number);
    }
    uint32_t number = tune_space_add_shape(space, TUNE_IDS(&shape));
    VEC_FREE(&shape);
    VEC_FREE(&plans);
    return number;
}

bool tune_space_init(tune_space *space, trn_error *error) {
    *space = (tune_space){0};
    uint32_t null_symbol = tune_space_add_symbol(space, json_null());
    tune_space_add_point(space, null_symbol, (tune_ids){&null_symbol, 1});
    tune_space_add_design(space, (tune_ids){0});
    tune_space_add_shape(space, (tune_ids){0});
    return !space->failed || error_no_memory(error);
}

void tune_space_free(tune_space *space) {
    intern_free(&space->symbols);
    intern_free(&space->points);
    intern_free(&space->designs);
    intern_free(&space->shapes);
    VEC_FREE(&space->numbers);
    VEC_FREE(&space->listed);
    if (space->flat)
        space->free_flat(space->flat);
    space->flat = NULL;
}

uint32_t tune_ids_find(tune_ids ids, uint32_t id) {
    for (uint32_t i = 0; i < ids.count; i++)
        if (ids.items[i] == id)
            return i;
    return TUNE_NONE;
}

void tune_space_copy_ids(tune_space *space, tune_id_list *list, tune_ids ids) {
    list->count = 0;
    space->failed |= !VEC_APPEND(list, ids.items, ids.count);
}

double tune_space_estimate(const tune_space *space, uint32_t shape) {
    tune_ids points = tune_space_shape(space, shape);
    double product = 1;
    for (size_t depth = 0; depth < points.count; depth++)
        product *= (double)tune_space_point(space, points.items[depth]).plans.count;
    return product;
}

void tune_space_write_design(const tune_space *space, tune_ids design, buffer *out) {
    buffer_add(out, "[");
    for (size_t depth = 0; depth < design.count; depth++) {
        buffer_add(out, depth ? "," : "");
        buffer_add(out, tune_space_symbol(space, design.items[depth]));
    }
    buffer_add(out, "]");
}

void tune_space_write_named(const tune_space *space, tune_ids design, uint32_t shape, buffer *out) {
    tune_ids points = tune_space_shape(space, shape);
    buffer_add(out, "{");
    const char *separator = "";
    for (size_t depth = 0; depth < design.count && depth < points.count; depth++) {
        if (points.items[depth] == TUNE_NO_POINT)
            continue;
        buffer_format(out, "%s%s:%s", separator,
                      tune_space_symbol(space, tune_space_point(space, points.items[depth]).name),
                      tune_space_symbol(space, design.items[depth]));
        separator = ",";
    }
    buffer_add(out, "}");
}

void tune_space_write_word(const tune_space *space, uint32_t symbol, buffer *out) {
    const char *text = tune_space_symbol(space, symbol);
    json_t *string = *text == '"' ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    buffer_add(out, string ? json_string_value(string) : text);
    json_decref(string);
}

void tune_space_write_shape(const tune_space *space, uint32_t shape, buffer *out) {
    tune_ids points = tune_space_shape(space, shape);
    buffer_add(out, "[");
    for (size_t depth = 0; depth < points.count; depth++) {
        tune_point point = tune_space_point(space, points.items[depth]);
        buffer_format(out, "%s{\"name\":%s,\"ids\":", depth ? "," : "",
                      tune_space_symbol(space, point.name));
        tune_space_write_design(space, point.plans, out);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}
