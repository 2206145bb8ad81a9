/* Whose row it is: a task, and the cgroup and container that the task ran in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROW_COMM_SIZE 16

struct htab;

/* Names are raw, untrusted bytes. */
struct identity {
    /* Both IDs are below 2^53 and survive PID reuse. An exec keeps the IDs and raises `image`, so
     * the time before an exec and the time after are different rows. */
    uint64_t thread_id, process_id;
    uint32_t image;
    int32_t pid, tid, ppid;
    int32_t last_cpu;        /* under KEY_CPU, the row's CPU */
    uint64_t started, ended; /* ns since 1970; 0 if outside the run */
    uint32_t uid;            /* the effective one; known only where `user` is */
    /* At the row's end, and 0 where unknown. */
    char state; /* the letter that ps gives it */
    uint64_t resident_bytes;
    uint64_t as_of; /* in a sum, the end of the last interval in which the row ran; otherwise 0 */
    char comm[ROW_COMM_SIZE], process_comm[ROW_COMM_SIZE];
    /* The strings: NULL where unknown, and each listed in identity_strings. They belong to the
     * snapshot or profile that holds the identity, unless identity_copy made them. */
    const char *cgroup;
    const char *container_id, *container, *pod, *pod_namespace;
    const char *user, *cmdline;
};

/* Describes a string member, for the code that copies, sums, writes and reads identities. */
struct identity_string {
    const char *name; /* in JSON */
    size_t offset;
    unsigned keys;      /* a row summed by any of these keys (enum row_key) has a single value */
    unsigned null_keys; /* under these keys, JSON gives an unknown value as null */
};

/* Ends with a NULL name. */
extern const struct identity_string identity_strings[];

// NOLINTBEGIN(bugprone-macro-parentheses): `string` is being declared
#define identity_for_each_string(string) \
    for (const struct identity_string *string = identity_strings; string->name; string++)
// NOLINTEND(bugprone-macro-parentheses)

const char *identity_get(const struct identity *who, const struct identity_string *string);
void identity_set(struct identity *who, const struct identity_string *string, const char *text);

/* A copy that owns its strings, until identity_release. */
struct identity identity_copy(const struct identity *who);
void identity_release(struct identity *copy);
/* Replaces borrowed strings with copies in a pool from text_pool_new. */
void identity_keep_strings(struct identity *who, struct htab *pool);

/* Whether two identities belong in the same row when rows are summed by `keys`. */
bool identity_equal(const struct identity *a, const struct identity *b, unsigned keys);
uint32_t identity_hash(const struct identity *who, unsigned keys);
