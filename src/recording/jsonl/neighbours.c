/* Neighbours and their waits as JSON lines. */
#include "recording/jsonl/lines.h"

#include "base/duration.h"

static const char *const cause_names[] = {
    [CAUSE_TASK] = "task",   [CAUSE_OUTSIDE] = "outside",     [CAUSE_SELF] = "self",
    [CAUSE_IDLE] = "idle",   [CAUSE_CPU_LIMIT] = "cpu_limit", [CAUSE_UNATTRIBUTED] = "unattributed",
    [CAUSE_OTHER] = "other",
};

/* The shortest wait that a bucket holds. */
static uint64_t bucket_floor_ns(size_t bucket)
{
    uint64_t ns = bucket ? NS_PER_US : 0;

    while (bucket--)
        ns *= 10;
    return ns;
}

json_t *neighbour_to_json(const struct neighbour *neighbour, uint64_t all_wait_ns)
{
    const struct identity *who = &neighbour->who;
    json_t *line = jsonl_new("neighbour");

    json_object_set_new(line, "cause", json_string(cause_names[neighbour->cause]));
    if (who->pid) {
        json_object_set_new(line, "id", jsonl_count(who->process_id));
        json_object_set_new(line, "pid", json_integer(who->pid));
    }
    if (*who->process_comm)
        json_object_set_new(line, "comm", jsonl_text(who->process_comm));
    identity_strings_to_json(line, who, 0);
    json_object_set_new(line, "wait_ns", jsonl_count(neighbour->wait_ns));
    json_object_set_new(line, "share",
                        jsonl_ratio((double)neighbour->wait_ns / (double)all_wait_ns));
    json_object_set_new(line, "times", jsonl_count(neighbour->times));
    json_object_set_new(line, "longest_ns", jsonl_count(neighbour->longest_ns));
    return line;
}

json_t *waits_to_json(const struct waits *waits)
{
    json_t *line = jsonl_new("waits"), *buckets = json_array();
    uint64_t count = waits_count(waits, 0);

    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        json_array_append_new(buckets,
                              json_pack("{so so so}", "from_ns", jsonl_count(bucket_floor_ns(i)),
                                        "count", jsonl_count(waits->counts[i]), "wait_ns",
                                        jsonl_count(waits->ns[i])));
    json_object_set_new(line, "count", jsonl_count(count));
    json_object_set_new(line, "wait_ns", jsonl_count(waits_ns(waits)));
    json_object_set_new(line, "longest_ns", count ? jsonl_count(waits->longest_ns) : json_null());
    json_object_set_new(line, "share_over_1ms",
                        jsonl_ratio((double)waits_count(waits, WAIT_BUCKET_1MS) / (double)count));
    json_object_set_new(line, "buckets", buckets);
    json_object_set_new(line, "lost", jsonl_count(waits->lost));
    return line;
}
