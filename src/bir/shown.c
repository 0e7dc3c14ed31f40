#include "bir/shown.h"

#include "bir/element.h"

/* Flat, unless the instruction has a shape for that many numbers. */
static npy_array form_of(const bir_program *program, const bir_instr *instr, size_t count) {
    npy_array form = {0};
    const int64_t *shape = bir_list(program, bir_attrs_of(program, instr)->list, &form.rank);
    double product = 1;
    for (size_t i = 0; i < form.rank && i < NPY_MAX_RANK; i++)
        product *= (double)(form.shape[i] = shape[i]);
    bool fits = form.rank > 0 && form.rank < NPY_MAX_RANK && product == (double)count;
    return fits ? form : (npy_array){.rank = 1, .shape = {(int64_t)count}};
}

bool bir_shown_add(bir_shown *shown, const bir_program *program, uint32_t instr,
                   const double *numbers, size_t count, trn_error *error) {
    const bir_instr *print = &program->instrs.items[instr];
    bool is_integer = bir_dtype_is_integer(bir_ins(program, print)->dtype);
    bir_dtype wide = is_integer ? BIR_INT64 : BIR_FLOAT32;
    npy_array form = form_of(program, print, count);
    bir_shown_tile tile = {.instr = instr};
    if (!npy_new(&tile.array, is_integer ? 'i' : 'f', bir_dtypes[wide].bytes, form.shape, form.rank,
                 error))
        return false;
    bir_elements_encode(wide, numbers, count, tile.array.data);
    if (VEC_PUSH(shown, tile))
        return true;
    npy_free(&tile.array);
    return error_no_memory(error);
}

static int compare_tiles(const void *left, const void *right) {
    const bir_shown_tile *a = left, *b = right;
    return (a->instr > b->instr) - (a->instr < b->instr);
}

void bir_shown_sort(bir_shown *shown) {
    if (shown->count > 1)
        qsort(shown->items, shown->count, sizeof *shown->items, compare_tiles);
}

void bir_shown_free(bir_shown *shown) {
    VEC_FOREACH (tile, shown)
        npy_free(&tile->array);
    VEC_FREE(shown);
}
