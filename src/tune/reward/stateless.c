/* A reward that is no more than its functions. */
#include "tune/reward/reward.h"

static void free_copy(tune_reward *reward) {
    free(reward);
}

tune_reward *tune_reward_copy(tune_reward model, trn_error *error) {
    tune_reward *reward = malloc(sizeof *reward);
    if (!reward) {
        error_no_memory(error);
        return NULL;
    }
    *reward = model;
    reward->free = free_copy;
    return reward;
}
