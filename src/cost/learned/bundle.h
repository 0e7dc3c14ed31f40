/* A bundle: what `trntune fit` writes and --ml-model-directory reads.
 *
 *   bundle.json                        the chip, constants of the silicon model, and the files
 * below latency_models_N_Opcode.npy        the lines of opcode number N, one a row
 */
#ifndef TRNTUNE_COST_LEARNED_BUNDLE_H
#define TRNTUNE_COST_LEARNED_BUNDLE_H

#include "base/json.h"
#include "base/options.h"
#include "cost/learned/model.h"
#include "cost/silicon/constants.h"

/* Sets the bundle's constants in `constants`, whose chip must have the bundle's core, and fills
 * `model`, which is empty. A damaged bundle is refused. */
bool bundle_read(const char *folder, silicon_model *constants, learned_model *model,
                 trn_error *error);

/* `training` is kept beside the model for people to read. */
bool bundle_write(const char *folder, const silicon_model *constants, const learned_model *model,
                  json_t *training, const trn_options *log, trn_error *error);

/* Every constant, by name. NULL when memory runs out. */
json_t *bundle_constants_json(const silicon_model *constants);

#endif
