/* Contents count, and times do not: a fresh copy of a file resumes its run. */
#include "tune/jobs/fingerprint.h"

#include "base/path.h"
#include "tune/store/database.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

static uint64_t hash_file(uint64_t hash, const char *path) {
    path_hash_file(path, &hash);
    return hash;
}

uint64_t tune_fingerprint_path(uint64_t hash, const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return hash_file(hash, path);
    uint64_t sum = 0; /* a folder is listed in no fixed order */
    path_buffer inside;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (path_join(&inside, path, entry->d_name, NULL))
            sum += hash_file(hash_string(0, entry->d_name), inside.text);
    closedir(listing);
    return hash_mix(hash, sum);
}

/* These change by themselves, as tools and the tuner run. */
static bool is_working_folder(const char *path, const char *name) {
    path_buffer store;
    return *name == '.' || strcmp(name, "__pycache__") == 0 ||
           (path_join(&store, path, TUNE_STORE_FILE, NULL) && path_exists(store.text));
}

static uint64_t sum_tree(uint64_t place, const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return 0;
    uint64_t sum = 0;
    path_buffer inside;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!path_join(&inside, path, entry->d_name, NULL) || lstat(inside.text, &status) != 0)
            continue;
        uint64_t named = hash_string(place, entry->d_name);
        if (!S_ISDIR(status.st_mode))
            sum += hash_file(named, inside.text);
        else if (!is_working_folder(inside.text, entry->d_name))
            sum += sum_tree(named, inside.text);
    }
    closedir(listing);
    return sum;
}

uint64_t tune_fingerprint_tree(uint64_t hash, const char *path) {
    return path_is_folder(path) ? hash_mix(hash, sum_tree(0, path)) : hash_file(hash, path);
}
