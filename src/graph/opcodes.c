/* The opcode table. */

#include "graph/opcodes.h"

#include <string.h>

enum { PRED = 1, INTEGER = 2, FLOAT = 4 };
enum { BITS = PRED | INTEGER, NUMBER = INTEGER | FLOAT, ANY = PRED | NUMBER };

static const struct opcode_row {
    const char *name;
    graph_class class;
    int operands, types;
} opcodes[] = {
#define GRAPH_OPCODE(id, name, class, operands, types) {name, GRAPH_CLASS_##class, operands, types},
#include "graph/opcodes.def"
#undef GRAPH_OPCODE
};

const char *graph_opcode_name(graph_opcode opcode) {
    return opcodes[opcode].name;
}

graph_class graph_opcode_class(graph_opcode opcode) {
    return opcodes[opcode].class;
}

graph_opcode graph_opcode_find(const char *name) {
    graph_opcode opcode = 0;
    while (opcode < GRAPH_OPCODE_COUNT && strcmp(opcodes[opcode].name, name) != 0)
        opcode++;
    return opcode;
}

int graph_opcode_operands(graph_opcode opcode) {
    return opcodes[opcode].operands;
}

bool graph_opcode_accepts(graph_opcode opcode, graph_type type) {
    int kind = type == GRAPH_PRED ? PRED : graph_type_is_float(type) ? FLOAT : INTEGER;
    return opcodes[opcode].types & kind;
}

const char *graph_direction_name(graph_direction direction) {
    static const char *const names[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
    return names[direction];
}
