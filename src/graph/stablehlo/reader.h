/* The parts of the StableHLO reader. It reads MLIR's pretty and generic forms straight into an HLO
 * module: a function or a region becomes a computation, and several results become a tuple. */
#ifndef TRNTUNE_GRAPH_STABLEHLO_READER_H
#define TRNTUNE_GRAPH_STABLEHLO_READER_H

#include "graph/hlo/module.h"
#include "graph/scanner.h"

typedef struct {
    hlo_instruction *instruction;
    const char *at; /* its `loc(...)` */
} mlir_located;

typedef struct {
    scanner s;
    graph_context *context;
    hlo_module *module;

    /* Locations name aliases that are defined at the end of the file, so they are read last. */
    mlir_located *located;
    size_t located_count;
    graph_map *alias_names;
    graph_origin *aliases;
    uint32_t alias_count;
    hlo_signature signature; /* of the function being read */
} mlir_reader;

/* A region that is being read. It can use the values of those around it. */
typedef struct mlir_scope {
    hlo_computation *computation;
    const struct mlir_scope *outer;
} mlir_scope;

/* types.c */
hlo_shape mlir_type(scanner *s);
/* One type, or several in parentheses; always as a tuple. */
hlo_shape mlir_types(scanner *s);
/* `dense<...> : type`, as the instruction's shape and literal. False if that is not next. */
bool mlir_elements(scanner *s, hlo_instruction *constant);

/* attributes.c. While an operation is read, its opcode is its MLIR name without the dialect.
 * `= value`, in an operation's own syntax. */
void mlir_named_value(mlir_reader *r, hlo_instruction *operation, const char *name);
/* `{name = value, ...}` or `<{...}>`. False if neither is next. */
bool mlir_dictionary(mlir_reader *r, hlo_instruction *operation);
/* The `{...}` of a function's argument, or of its result. */
void mlir_argument_attributes(mlir_reader *r, int64_t number);
void mlir_result_attributes(mlir_reader *r, int64_t number);
/* `@name` */
const char *mlir_symbol(scanner *s);
void mlir_add_callee(mlir_reader *r, hlo_instruction *operation, const char *function);

/* locations.c
 * An optional `loc(...)`; `instruction` may be NULL. */
void mlir_location(mlir_reader *r, hlo_instruction *instruction);
/* `#name = ...` */
void mlir_alias(mlir_reader *r);
void mlir_resolve_locations(mlir_reader *r);

/* regions.c */
hlo_instruction *mlir_new_instruction(mlir_reader *r, const char *opcode);
/* `%name` */
const char *mlir_value_name(scanner *s);
/* `%name` or `%name#1`, as the operation's next operand. */
void mlir_operand(mlir_reader *r, const mlir_scope *scope, hlo_instruction *operation);
void mlir_define(mlir_reader *r, const mlir_scope *scope, const char *name, int64_t result,
                 uint32_t index);
void mlir_add_parameter(mlir_reader *r, const mlir_scope *scope, const char *name, hlo_shape shape,
                        int64_t number);
/* `%name: type` */
void mlir_parameter(mlir_reader *r, const mlir_scope *scope, int64_t number);
/* `(%a: type, %b: type)` */
void mlir_parameters(mlir_reader *r, const mlir_scope *scope);
/* A scope for the operation's next callee. */
mlir_scope mlir_open_region(mlir_reader *r, const mlir_scope *outer, hlo_instruction *operation);
/* `{ operations }`, with or without a block's label and arguments. */
void mlir_region(mlir_reader *r, const mlir_scope *scope);

/* operations.c: returns whether it was the region's terminator. */
bool mlir_operation(mlir_reader *r, const mlir_scope *scope);

/* opcodes.c: the HLO opcode for an MLIR operation's name. */
const char *mlir_hlo_opcode(graph_context *context, const char *name);
/* Renames the operation, and adds the attributes that HLO needs and StableHLO implies. */
void mlir_translate(graph_context *context, const hlo_computation *computation,
                    hlo_instruction *operation);

#endif
