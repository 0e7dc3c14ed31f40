#include "driver/shown.h"

#include "base/buffer.h"
#include "bir/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* As NumPy does, a long array is printed by the ends of each axis. */
enum { MOST_PRINTED_WHOLE = 1000, PRINTED_AT_EACH_END = 3 };

static const bir_instr *print_of(const bir_program *program, const bir_shown_tile *tile) {
    return &program->instrs.items[tile->instr];
}

static bool is_saved(const bir_program *program, const bir_shown_tile *tile) {
    return bir_attrs_of(program, print_of(program, tile))->number == BIR_SHOW_BY_SAVING;
}

static uint32_t core_of(const bir_program *program, const bir_shown_tile *tile) {
    return program->functions.items[bir_block_of(program, tile->instr)->function].core;
}

static const bir_dtype_info *type_of(const bir_program *program, const bir_shown_tile *tile) {
    return &bir_dtypes[bir_ins(program, print_of(program, tile))->dtype];
}

/* The `count` elements from `first` on, which span the axes from `axis` on. */
static void add_values(buffer *text, const npy_array *array, size_t axis, size_t first,
                       size_t count) {
    if (axis == array->rank) {
        buffer_format(text, array->kind == 'f' ? "%.7g" : "%.0f", npy_number(array, first));
        return;
    }
    size_t size = (size_t)array->shape[axis], step = count / size;
    bool is_cut = array->count > MOST_PRINTED_WHOLE && size > 2 * (size_t)PRINTED_AT_EACH_END;
    buffer_add(text, "[");
    for (size_t i = 0; i < size; i++) {
        if (i > 0 && axis + 1 < array->rank)
            buffer_format(text, "\n%*s", (int)axis + 1, "");
        else if (i > 0)
            buffer_add(text, " ");
        if (is_cut && i == PRINTED_AT_EACH_END) {
            buffer_add(text, "...");
            i = size - PRINTED_AT_EACH_END - 1;
        } else {
            add_values(text, array, axis + 1, first + i * step, step);
        }
    }
    buffer_add(text, "]");
}

static void add_tile(buffer *text, const bir_program *program, const bir_shown_tile *tile) {
    const bir_instr *print = print_of(program, tile);
    buffer_format(text, "%s (%s[", bir_string(program, bir_attrs_of(program, print)->text),
                  type_of(program, tile)->short_name);
    for (size_t axis = 0; axis < tile->array.rank; axis++)
        buffer_format(text, "%s%" PRId64, axis ? "," : "", tile->array.shape[axis]);
    buffer_format(text, "] at %s", bir_instr_line(program, tile->instr).text);
    if (VEC_LAST(&program->functions).core > 0)
        buffer_format(text, ", core %" PRIu32, core_of(program, tile));
    buffer_add(text, ")\n");
    add_values(text, &tile->array, 0, 0, tile->array.count);
    buffer_add(text, "\n");
}

void shown_print(const bir_program *program, const bir_shown *shown, const trn_options *log) {
    VEC_FOREACH (tile, shown) {
        if (is_saved(program, tile))
            continue;
        buffer text = {0};
        add_tile(&text, program, tile);
        log_message(log, TRN_LOG_DUMP, "%s", buffer_text(&text));
        buffer_free(&text);
    }
}

static bool share_a_file(const bir_program *program, const bir_shown_tile *a,
                         const bir_shown_tile *b) {
    return core_of(program, a) == core_of(program, b) &&
           type_of(program, a) == type_of(program, b) && a->array.rank == b->array.rank &&
           memcmp(a->array.shape, b->array.shape, a->array.rank * sizeof(int64_t)) == 0 &&
           strcmp(bir_instr_line(program, a->instr).text, bir_instr_line(program, b->instr).text) ==
               0;
}

static bool stack(const bir_shown_tile *tiles, size_t count, npy_array *stacked, trn_error *error) {
    const npy_array *each = &tiles->array;
    int64_t shape[NPY_MAX_RANK] = {(int64_t)count};
    memcpy(shape + 1, each->shape, each->rank * sizeof *shape);
    if (!npy_new(stacked, each->kind, each->item_size, shape, each->rank + 1, error))
        return false;
    size_t bytes = each->count * each->item_size;
    for (size_t i = 0; i < count; i++)
        memcpy((char *)stacked->data + i * bytes, tiles[i].array.data, bytes);
    return true;
}

static json_t *describe(const bir_program *program, const bir_shown_tile *first,
                        const npy_array *stacked, const char *path) {
    json_t *shape = json_array();
    for (size_t axis = 0; axis < stacked->rank; axis++)
        json_array_append_new(shape, json_integer(stacked->shape[axis]));
    return json_pack("{s:o, s:o, s:i, s:s, s:o}", "file", json_text(path), "where",
                     json_text(bir_instr_line(program, first->instr).text), "core",
                     (int)core_of(program, first), "dtype", type_of(program, first)->name, "shape",
                     shape);
}

static bool save(const bir_program *program, const bir_shown_tile *tiles, size_t count,
                 const staging *stage, json_t *listed, trn_error *error) {
    char name[32];
    snprintf(name, sizeof name, "tile%zu.npy", json_array_size(listed));
    path_buffer path;
    npy_array stacked = {0};
    bool ok = stack(tiles, count, &stacked, error) && staging_path(stage, name, &path, error) &&
              npy_write(path.text, &stacked, error) &&
              path_join(&path, stage->folder, name, error) &&
              (json_array_append_new(listed, describe(program, tiles, &stacked, path.text)) == 0 ||
               error_no_memory(error));
    npy_free(&stacked);
    return ok;
}

static int compare_by_line(const void *left, const void *right, void *program) {
    const bir_shown_tile *a = left, *b = right;
    const bir_source *first = bir_source_at(program, print_of(program, a)->source);
    const bir_source *second = bir_source_at(program, print_of(program, b)->source);
    if (first->file != second->file)
        return first->file < second->file ? -1 : 1;
    if (first->line != second->line)
        return first->line < second->line ? -1 : 1;
    return (a->instr > b->instr) - (a->instr < b->instr);
}

bool shown_save(const bir_program *program, const bir_shown *shown, const staging *stage,
                json_t *listed, trn_error *error) {
    bir_shown saved = {0}; /* it borrows the arrays */
    bool ok = true;
    VEC_FOREACH (tile, shown) {
        if (is_saved(program, tile))
            ok = ok && (VEC_PUSH(&saved, *tile) || error_no_memory(error));
    }
    if (saved.count > 1)
        qsort_r(saved.items, saved.count, sizeof *saved.items, compare_by_line, (void *)program);
    for (size_t first = 0, end; ok && first < saved.count; first = end) {
        end = first + 1;
        while (end < saved.count && share_a_file(program, &saved.items[first], &saved.items[end]))
            end++;
        ok = save(program, &saved.items[first], end - first, stage, listed, error);
    }
    VEC_FREE(&saved);
    return ok;
}
