/* MLIR's types, and constants of them. */
#include "graph/scalar.h"
#include "graph/stablehlo/reader.h"

#include <ctype.h>
#include <string.h>

/* i1, i32, ui8, f8E5M2 are pred, s32, u8, f8e5m2 in HLO. */
static const char *hlo_type_name(graph_context *context, const char *name) {
    if (strcmp(name, "i1") == 0)
        return "pred";
    char *result = GRAPH_COPY(context, name, strlen(name));
    for (char *c = result; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (strncmp(name, "ui", 2) == 0 || strncmp(name, "si", 2) == 0)
        *++result = name[0];
    else if (name[0] == 'i' && isdigit((unsigned char)name[1]))
        result[0] = 's';
    return result;
}

/* <2x?x3xf32>, perhaps with an encoding after the element type */
static hlo_shape tensor(scanner *s) {
    scanner inside = *s;
    scan_expect(&inside, "<");
    scan_skip_group(s);
    hlo_shape shape = {.kind = HLO_ARRAY};
    for (;; scan_expect(&inside, "x")) {
        if (scan_accept(&inside, "?") || scan_accept(&inside, "*"))
            hlo_shape_set_dynamic(&shape);
        else if (scan_at_number(&inside))
            hlo_shape_add_dimension(&shape, scan_integer(&inside));
        else
            break;
    }
    scan_accept(&inside, "!");
    const char *name = hlo_type_name(s->context, scan_word(&inside, "an element type"));
    hlo_shape element = hlo_shape_of_type(s->context, name);
    shape.array.type = element.array.type;
    return element.kind == HLO_ARRAY ? shape : element;
}

static hlo_shape type_list(scanner *s, const char *open, const char *close) {
    hlo_shape tuple = {.kind = HLO_TUPLE};
    scan_enter(s);
    SCAN_FOREACH (s, open, close) {
        GRAPH_PUSH(s->context, tuple.elements, tuple.count, mlir_type(s));
        if (scan_peek(s) == '{') /* a function result's attributes */
            scan_skip_group(s);
    }
    scan_leave(s);
    return tuple;
}

hlo_shape mlir_type(scanner *s) {
    if (scan_keyword(s, "tensor"))
        return tensor(s);
    if (scan_keyword(s, "tuple"))
        return type_list(s, "<", ">");
    if (!scan_accept(s, "!"))
        scan_expected(s, "a type, such as tensor<2x3xf32>");
    const char *name = scan_word(s, "a type");
    if (*s->at == '<')
        scan_skip_group(s);
    return hlo_shape_of_type(s->context, strstr(name, ".token") ? "token" : name);
}

hlo_shape mlir_types(scanner *s) {
    if (scan_peek(s) == '(')
        return type_list(s, "(", ")");
    hlo_shape tuple = {.kind = HLO_TUPLE};
    GRAPH_PUSH(s->context, tuple.elements, tuple.count, mlir_type(s));
    return tuple;
}

/* "0x..." is the array's memory. Booleans take a byte each, or a bit each in older MLIR. */
static void hexadecimal_elements(scanner *s, hlo_instruction *constant) {
    const graph_shape *shape = &constant->shape.array;
    size_t size, width = (size_t)graph_type_bytes(shape->type);
    scan_mark(s);
    const char *text = scan_string(s, &size);
    if (strncmp(text, "0x", 2) != 0 || strspn(text + 2, "0123456789ABCDEFabcdef") != size - 2 ||
        (size - 2) % (2 * width) != 0)
        graph_fail(s->context, "expected 0x and whole elements in hexadecimal");
    double wanted = 1;
    for (int i = 0; i < shape->rank; i++)
        wanted *= (double)shape->dims[i];
    bool is_packed = shape->type == GRAPH_PRED && (double)(size - 2) < 2 * wanted;
    for (const char *at = text + 2; *at; at += 2 * width) {
        uint64_t bits = 0;
        for (size_t i = width; i-- > 0;)
            bits = bits << 8 |
                   (uint64_t)(scan_hex_digit(at[2 * i]) * 16 + scan_hex_digit(at[2 * i + 1]));
        for (int i = 0; is_packed && i < 8 && (double)constant->literal_count < wanted; i++)
            hlo_add_element(s->context, constant, bits >> i & 1);
        if (!is_packed)
            hlo_add_element(s->context, constant, bits);
    }
}

/* A number, or lists of them. A float in hexadecimal is its bits. */
static void listed_elements(scanner *s, hlo_instruction *constant) {
    if (scan_peek(s) == '[') {
        scan_enter(s);
        SCAN_FOREACH (s, "[", "]")
            listed_elements(s, constant);
        scan_leave(s);
    } else if (strncmp(s->at, "0x", 2) == 0) {
        hlo_add_element(s->context, constant, strtoull(scan_word(s, "a number"), NULL, 16));
    } else {
        hlo_scan_element(s, constant);
    }
}

bool mlir_elements(scanner *s, hlo_instruction *constant) {
    constant->is_elided = scan_keyword(s, "dense_resource");
    if (!constant->is_elided && !scan_keyword(s, "dense"))
        return false;
    scanner inside = *s; /* the type comes after the elements */
    scan_expect(&inside, "<");
    scan_skip_group(s);
    scan_expect(s, ":");
    constant->shape = mlir_type(s);
    if (constant->is_elided || constant->shape.kind != HLO_ARRAY || scan_peek(&inside) == '>')
        return true;
    if (scan_peek(&inside) == '"')
        hexadecimal_elements(&inside, constant);
    else
        listed_elements(&inside, constant);
    scan_expect(&inside, ">");
    return true;
}
