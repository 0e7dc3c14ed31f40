/* MLIR attributes. Each is stored under its HLO name, with nested lists made flat. */
#include "base/numeric.h"
#include "graph/hlo/ranks.h"
#include "graph/stablehlo/reader.h"

#include <math.h>
#include <string.h>

/* The first row that matches counts. Names that are not here are the same in HLO. */
static const struct {
    const char *operation; /* NULL for any */
    const char *mlir, *hlo;
} renames[] = {
    {"iota", "dim", "iota_dimension"},
    {"dynamic_slice", "sizes", "dynamic_slice_sizes"},
    {"dynamic_slice", "slice_sizes", "dynamic_slice_sizes"},
    {NULL, "dim", "dimensions"},
    {NULL, "dims", "dimensions"},
    {NULL, "dimension", "dimensions"},
    {NULL, "broadcast_dimensions", "dimensions"},
    {NULL, "permutation", "dimensions"},
    {NULL, "all_gather_dim", "dimensions"},
    {NULL, "scatter_dimension", "dimensions"},
    {NULL, "split_dimension", "dimensions"},
    {NULL, "start_indices", "slice_start"},
    {NULL, "limit_indices", "slice_limit"},
    {NULL, "strides", "slice_stride"},
    {NULL, "low", "pad_low"},
    {NULL, "high", "pad_high"},
    {NULL, "interior", "pad_interior"},
    {NULL, "edge_padding_low", "pad_low"},
    {NULL, "edge_padding_high", "pad_high"},
    {NULL, "interior_padding", "pad_interior"},
    {NULL, "lhs_batching_dimensions", "lhs_batch_dims"},
    {NULL, "rhs_batching_dimensions", "rhs_batch_dims"},
    {NULL, "lhs_contracting_dimensions", "lhs_contracting_dims"},
    {NULL, "rhs_contracting_dimensions", "rhs_contracting_dims"},
    {NULL, "lhs_ragged_dimensions", "lhs_ragged_dims"},
    {NULL, "rhs_group_dimensions", "rhs_group_dims"},
    {NULL, "window_dimensions", "window_size"},
    {NULL, "window_strides", "window_stride"},
    {NULL, "stride", "window_stride"},
    {NULL, "padding", "window_pad"},
    {NULL, "pad", "window_pad"},
    {NULL, "base_dilations", "window_lhs_dilate"},
    {NULL, "lhs_dilation", "window_lhs_dilate"},
    {NULL, "lhs_dilate", "window_lhs_dilate"},
    {NULL, "window_dilations", "window_rhs_dilate"},
    {NULL, "rhs_dilation", "window_rhs_dilate"},
    {NULL, "rhs_dilate", "window_rhs_dilate"},
    {NULL, "window_reversal", "window_rhs_reversal"},
    {NULL, "reverse", "window_rhs_reversal"},
    {NULL, "comparison_direction", "direction"},
    {NULL, "compare_type", "type"},
    {NULL, "rng_algorithm", "algorithm"},
    {NULL, "rng_distribution", "distribution"},
    {NULL, "call_target_name", "custom_call_target"},
    {NULL, "mhlo.sharding", "sharding"},
    {NULL, "sdy.sharding", "sharding"},
};

static bool is(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static const char *hlo_name(const hlo_instruction *operation, const char *name) {
    for (size_t i = 0; i < COUNT_OF(renames); i++)
        if (is(renames[i].mlir, name) &&
            (!renames[i].operation || is(renames[i].operation, operation->opcode)))
            return renames[i].hlo;
    return name;
}

const char *mlir_symbol(scanner *s) {
    scan_expect(s, "@");
    return scan_peek(s) == '"' ? scan_string(s, NULL) : scan_word(s, "a name");
}

void mlir_add_callee(mlir_reader *r, hlo_instruction *operation, const char *function) {
    GRAPH_PUSH(r->context, operation->callees, operation->callee_count,
               hlo_computation_for(r->module, function, strlen(function), function));
}

/* [b, 0, 1, f]: `letters` name the two dimensions that are not spatial. */
static void labels(mlir_reader *r, hlo_instruction *operation, const char *name,
                   const char *letters) {
    int64_t places[GRAPH_MAX_RANK] = {0}, count = 0;
    SCAN_FOREACH (&r->s, "[", "]") {
        scan_mark(&r->s);
        const char *label = scan_word(&r->s, "a dimension's label"),
                   *letter = strchr(letters, *label);
        int role = letter ? (int)(letter - letters) : *label - '0' + 2;
        if (label[1] || role < 0 || role >= GRAPH_MAX_RANK || count == GRAPH_MAX_RANK)
            graph_fail(r->context, "expected '%c', '%c' or a small number", letters[0], letters[1]);
        places[role] = count++;
    }
    for (int i = 0; i < count; i++)
        hlo_add(r->context, operation, name, places[i]);
}

static void convolution_labels(mlir_reader *r, hlo_instruction *operation) {
    labels(r, operation, "input_dims", "bf");
    scan_expect(&r->s, "x");
    labels(r, operation, "kernel_dims", "io");
    scan_expect(&r->s, "->");
    labels(r, operation, "output_dims", "bf");
}

static void value(mlir_reader *r, hlo_instruction *operation, const char *name);

/* `name = value, ...` between the brackets, as attributes of the operation itself. */
static void members(mlir_reader *r, hlo_instruction *operation, const char *open,
                    const char *close) {
    scanner *s = &r->s;
    SCAN_FOREACH (s, open, close) {
        const char *name =
            scan_peek(s) == '"' ? scan_string(s, NULL) : scan_word(s, "an attribute's name");
        if (!scan_accept(s, "="))
            continue;
        value(r, operation, hlo_name(operation, name));
        if (scan_accept(s, ":") || scan_accept(s, "->")) { /* the value's type, or more of a type */
            if (scan_peek(s) != '(')
                (scan_accept(s, "!"), scan_word(s, "a type"));
            if (scan_peek(s) == '(' || *s->at == '<')
                scan_skip_group(s);
        }
    }
}

/* #stablehlo.gather<...>, #stablehlo.conv<...>, #stablehlo<comparison_direction GE>, and the like
 */
static void dialect_value(mlir_reader *r, hlo_instruction *operation, const char *name) {
    scanner *s = &r->s;
    const char *kind = strchr(scan_word(s, "a dialect's name"), '.');
    if (kind && (is(kind, ".dot") || is(kind, ".ragged_dot") || is(kind, ".gather") ||
                 is(kind, ".scatter"))) {
        members(r, operation, "<", ">");
    } else if (kind && is(kind, ".conv")) {
        scan_expect(s, "<");
        convolution_labels(r, operation);
        scan_expect(s, ">");
    } else if (!kind && (is(name, "direction") || is(name, "type") || is(name, "algorithm") ||
                         is(name, "distribution"))) {
        scan_expect(s, "<");
        scan_word(s, "an enumeration");
        hlo_set_text(r->context, operation, name, scan_word(s, "one of its values"));
        scan_expect(s, ">");
    } else if (*s->at == '<') {
        scan_skip_group(s);
    }
}

static int64_t integer_at(const hlo_instruction *dense, size_t i) {
    return (int64_t)fmax(fmin(dense->literal[i % dense->literal_count], 0x1p62), -0x1p62);
}

static void dense_value(mlir_reader *r, hlo_instruction *operation, const char *name,
                        const hlo_instruction *dense) {
    const graph_shape *shape = &dense->shape.array;
    if (is(name, "value")) {
        operation->literal = dense->literal;
        operation->long_literal = dense->long_literal;
        operation->literal_count = dense->literal_count;
        operation->is_elided = dense->is_elided;
    } else if (is(name, "replica_groups") || is(name, "source_target_pairs")) {
        hlo_numbers ranks = {0};
        double count = (double)shape->dims[0] * (double)shape->dims[1];
        for (size_t i = 0; dense->literal_count > 0 && (double)i < count; i++)
            hlo_numbers_add(r->context, &ranks, integer_at(dense, i));
        hlo_add_groups(r->context, operation, ranks, shape->dims[1]);
    } else if (dense->literal_count > 0) {
        /* Lists of dimensions are short. A longer one is cut, and is still too long to be accepted.
         */
        double count = 1;
        for (int i = 0; i < shape->rank; i++)
            count *= (double)shape->dims[i];
        for (size_t i = 0; (double)i < fmin(count, 4 * GRAPH_MAX_RANK); i++)
            hlo_add(r->context, operation, name, integer_at(dense, i));
    }
}

static void number(mlir_reader *r, hlo_instruction *operation, const char *name) {
    scanner *s = &r->s;
    const char *start = s->at;
    scan_number(s);
    size_t length = (size_t)(s->at - start);
    if (strspn(start, "-0123456789") >= length)
        hlo_add(r->context, operation, name, strtoll(start, NULL, 10));
    else
        hlo_set_text(r->context, operation, name, GRAPH_COPY(r->context, start, length));
}

static void word_value(mlir_reader *r, hlo_instruction *operation, const char *name) {
    scanner *s = &r->s;
    const char *word = scan_word(s, "an attribute's value");
    if (is(word, "array")) { /* array<i64: 1, 2> */
        scan_expect(s, "<");
        scan_word(s, "an element type");
        if (!scan_accept(s, ">"))
            SCAN_FOREACH (s, ":", ">")
                value(r, operation, name);
    } else if (*s->at == '<' || *s->at == '(') {
        scan_skip_group(s);
    } else if (is(name, "window_rhs_reversal")) {
        hlo_add(r->context, operation, name, is(word, "true"));
    } else {
        hlo_set_text(r->context, operation, name, word);
    }
}

static void value(mlir_reader *r, hlo_instruction *operation, const char *name) {
    scanner *s = &r->s;
    hlo_instruction dense = {0};
    char first = scan_peek(s);
    scan_enter(s);
    if (first == '[' && is(name, "arg_attrs")) {
        int64_t argument = 0;
        SCAN_FOREACH (s, "[", "]")
            mlir_argument_attributes(r, argument++);
    } else if (first == '[' && is(name, "res_attrs")) {
        int64_t result = 0;
        SCAN_FOREACH (s, "[", "]")
            mlir_result_attributes(r, result++);
    } else if (first != '"' && (is(name, "mesh") || is(name, "sharding") ||
                                is(name, "in_shardings") || is(name, "out_shardings"))) {
        if (scan_accept(s, "#"))
            scan_word(s, "a kind of attribute");
        hlo_set_text(r->context, operation, name, scan_group(s));
    } else if (first == '[') {
        SCAN_FOREACH (s, "[", "]")
            value(r, operation, name);
    } else if (first == '{' && is(name, "window")) {
        members(r, operation, "{", "}");
    } else if (first == '{' || first == '<' || first == '(') {
        scan_skip_group(s);
    } else if (first == '"') {
        hlo_set_text(r->context, operation, name, scan_string(s, NULL));
    } else if (first == '@') {
        mlir_add_callee(r, operation, mlir_symbol(s));
    } else if (scan_accept(s, "#") || scan_accept(s, "!")) {
        dialect_value(r, operation, name);
    } else if (scan_at_number(s)) {
        number(r, operation, name);
    } else if (mlir_elements(s, &dense)) {
        dense_value(r, operation, name, &dense);
    } else {
        word_value(r, operation, name);
    }
    scan_leave(s);
}

static void note_sharding(mlir_reader *r, const hlo_instruction *of, hlo_side side,
                          int64_t number) {
    const hlo_attribute *sharding = hlo_find(of, "sharding");
    hlo_signature *all = &r->signature;
    while (sharding && all->counts[side] <= (size_t)number)
        GRAPH_PUSH(r->context, all->shardings[side], all->counts[side], NULL);
    if (sharding)
        all->shardings[side][number] = sharding->text;
}

void mlir_result_attributes(mlir_reader *r, int64_t number) {
    hlo_instruction result = {.opcode = "return"};
    members(r, &result, "{", "}");
    note_sharding(r, &result, HLO_RESULTS, number);
}

void mlir_argument_attributes(mlir_reader *r, int64_t number) {
    hlo_instruction argument = {.opcode = "parameter"};
    members(r, &argument, "{", "}");
    note_sharding(r, &argument, HLO_ARGUMENTS, number);
    const hlo_attribute *output = hlo_find(&argument, "tf.aliasing_output");
    const hlo_attribute *is_donor = hlo_find(&argument, "jax.buffer_donor");
    hlo_donation gift = {.parameter = number, .names_output = output && output->count};
    if (gift.names_output)
        gift.output = (graph_dims){1, {output->values[0]}};
    if (gift.names_output || (is_donor && is_donor->text && is(is_donor->text, "true")))
        GRAPH_PUSH(r->context, r->module->donations, r->module->donation_count, gift);
}

void mlir_named_value(mlir_reader *r, hlo_instruction *operation, const char *name) {
    scanner *s = &r->s;
    scan_expect(s, "=");
    bool is_batch = is(name, "batching_dims");
    if (is_batch || is(name, "contracting_dims")) { /* [0] x [1] */
        value(r, operation, is_batch ? "lhs_batch_dims" : "lhs_contracting_dims");
        scan_expect(s, "x");
        value(r, operation, is_batch ? "rhs_batch_dims" : "rhs_contracting_dims");
    } else if (is(name, "dim_numbers")) {
        convolution_labels(r, operation);
    } else if (is(name, "format")) { /* e8m7 */
        scan_expect(s, "e");
        hlo_add(r->context, operation, "exponent_bits", scan_integer(s));
        scan_expect(s, "m");
        hlo_add(r->context, operation, "mantissa_bits", scan_integer(s));
    } else {
        value(r, operation, hlo_name(operation, name));
    }
}

bool mlir_dictionary(mlir_reader *r, hlo_instruction *operation) {
    bool is_properties = scan_accept(&r->s, "<{");
    r->s.at -= is_properties;
    if (scan_peek(&r->s) != '{')
        return false;
    members(r, operation, "{", "}");
    if (is_properties)
        scan_expect(&r->s, ">");
    return true;
}
