#include "graph/evaluate/view.h"

#include "base/minifloat.h"
#include "base/numeric.h"

#include <string.h>

int64_t view_count(const view *v) {
    int64_t count = 1;
    for (int d = 0; d < v->rank; d++)
        count *= v->axes[d].count;
    return count;
}

SIMD_INLINE void move_row(char *data, int64_t base, const int64_t *offsets, int64_t count,
                          char *dense, size_t size, bool to_dense) {
    for (int64_t i = 0; i < count; i++) {
        if (base + offsets[i] < 0)
            continue;
        char *element = data + (size_t)(base + offsets[i]) * size;
        memcpy(to_dense ? dense + i * size : element, to_dense ? element : dense + i * size, size);
    }
}

SIMD_INLINE void move(const view *v, int64_t first, int64_t count, char *dense, bool to_dense) {
    static const int64_t origin = 0;
    size_t size = (size_t)graph_type_bytes(v->type);
    int64_t width = v->rank ? v->axes[v->rank - 1].count : 1;
    const int64_t *columns = v->rank ? v->axes[v->rank - 1].offsets : &origin;
    for (int64_t end = first + count; first < end;) {
        int64_t column = first % width, length = MIN(width - column, end - first), base = 0;
        for (int64_t d = v->rank - 2, row = first / width; d >= 0; row /= v->axes[d--].count)
            base += v->axes[d].offsets[row % v->axes[d].count];
        /* A constant size makes each copy one instruction. */
        if (size == 1)
            move_row(v->data, base, columns + column, length, dense, 1, to_dense);
        else if (size == 2)
            move_row(v->data, base, columns + column, length, dense, 2, to_dense);
        else if (size == 4)
            move_row(v->data, base, columns + column, length, dense, 4, to_dense);
        else
            move_row(v->data, base, columns + column, length, dense, 8, to_dense);
        first += length;
        dense += (size_t)length * size;
    }
}

void view_gather(const view *v, int64_t first, int64_t count, void *dense) {
    move(v, first, count, dense, true);
}

void view_scatter(const view *v, int64_t first, int64_t count, const void *dense) {
    move(v, first, count, (char *)dense, false);
}

void view_read(const view *v, int64_t first, int64_t count, graph_element *numbers) {
    uint64_t dense[512] = {0}; /* gaps are not filled */
    for (int64_t done = 0; done < count; done += COUNT_OF(dense)) {
        int64_t length = MIN(count - done, (int64_t)COUNT_OF(dense));
        view_gather(v, first + done, length, dense);
        view_decode(v->type, dense, length, numbers + done);
    }
}

/* The type whose bits an element has in memory. */
static graph_type coded_as(graph_type type) {
    return type == GRAPH_F4E2M1FN ? graph_type_holder(type) : type;
}

void view_decode(graph_type type, const void *dense, int64_t count, graph_element *numbers) {
    size_t size = (size_t)graph_type_bytes(type);
    if (type == GRAPH_F32) {
        for (int64_t i = 0; i < count; i++)
            numbers[i].real = ((const float *)dense)[i];
    } else if (type == GRAPH_BF16) {
        for (int64_t i = 0; i < count; i++)
            numbers[i].real = minifloat_decode(MINIFLOAT_BFLOAT16, ((const uint16_t *)dense)[i]);
    } else {
        for (int64_t i = 0; i < count; i++) {
            uint64_t bits = 0;
            memcpy(&bits, (const char *)dense + i * size, size);
            numbers[i] = graph_element_from_bits(coded_as(type), bits);
        }
    }
}

void view_encode(graph_type type, const graph_element *numbers, int64_t count, void *dense) {
    size_t size = (size_t)graph_type_bytes(type);
    if (type == GRAPH_F32) {
        for (int64_t i = 0; i < count; i++)
            ((float *)dense)[i] = (float)numbers[i].real;
    } else if (type == GRAPH_BF16) {
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)dense)[i] = minifloat_encode(MINIFLOAT_BFLOAT16, (float)numbers[i].real);
    } else {
        for (int64_t i = 0; i < count; i++) {
            graph_element x = numbers[i];
            if (coded_as(type) != type)
                x.real = graph_round(type, x.real);
            uint64_t bits = graph_element_bits(coded_as(type), x);
            memcpy((char *)dense + i * size, &bits, size);
        }
    }
}
