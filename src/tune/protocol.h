/* The files that a tuner and its children exchange. docs/embedding.md describes each. */
#ifndef TRNTUNE_TUNE_PROTOCOL_H
#define TRNTUNE_TUNE_PROTOCOL_H

#include "base/buffer.h"
#include "base/json.h"

/* Every file below that holds an object carries this as "version". */
#define TUNE_FORMAT_VERSION 1

#define TUNE_COMMAND_FILE "command.json"
#define TUNE_OUTPUT_FILE "command_output.json"
#define TUNE_METRIC_STORE_FILE "global_metric_store.json"
#define TUNE_LOG_FILE "log-neuron-cc.txt"
#define TUNE_DESIGN_SPACE_FILE "generated_design_space_raw.txt"
#define TUNE_ALL_PASSES_FILE "dump_passes.json"
#define TUNE_REMAINING_PASSES_FILE "remaining_passes.json"
#define TUNE_COMPILATION_INFO_FILE "compilation_info.json"
#define TUNE_CONFIG_FILE "autotune_config.json"
#define TUNE_NEFF_FILE "file.neff"
#define TUNE_NEFF_REQUEST_FILE "neff_request.json"
#define TUNE_LAUNCH_FILE "launch.json"
#define TUNE_DESIGN_FILE "autotune_result_design.json"

/* The vendor's frameworks give its compiler a folder as the input, with the graph in this file. */
#define TUNE_MODEL_GRAPH_FILE "graph.hlo"

/* Reads a JSON object, and refuses one whose "version" is newer than ours. */
json_t *tune_object_read(const char *path, trn_error *error);
bool tune_version_check(const json_t *object, const char *path, trn_error *error);

/* A plan id is a string, a number, a boolean or null. */
bool tune_is_id(const json_t *value);
bool tune_is_design(const json_t *value);

/* A fingerprint as it is written: 16 hexadecimal digits. */
json_t *tune_fingerprint_json(uint64_t fingerprint);

/* Compact text for the caller to free; NULL for a NULL value. */
char *tune_json_text(const json_t *value);

/* Append JSON text. A number takes its shortest exact form, and one that is not finite is null. */
void tune_json_write(buffer *out, const json_t *value);
void tune_json_write_number(buffer *out, double number);

/* As tune_json_write, but a string is bare. */
void tune_json_write_word(buffer *out, const json_t *value);

/* Whether all of `text` spells a decimal number, an infinity or a NaN. */
bool tune_number_parse(const char *text, double *number);

#endif
