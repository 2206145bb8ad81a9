#include "metric/task_filter.h"

#include <regex.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/profile.h"

struct id_list {
    int32_t *ids;
    size_t count, capacity;
};

struct task_filter {
    struct id_list pids, tids;
    bool has_pattern;
    regex_t pattern;
};

static int parse_ids(struct id_list *list, const char *option, const char *text,
                     struct failure *failure)
{
    char *copy = memory_strdup(text), *rest = copy, *item = NULL;
    uint64_t id;

    while (rest && (item = text_next_item(&rest)) && text_to_number(item, INT32_MAX, &id)) {
        *memory_append(list->ids, list->count, list->capacity) = id;
        item = NULL;
    }
    bool bad = item || (text && !list->count);

    free(copy);
    return bad ? fail_usage(failure, "%s: '%s' isn't a list of numbers", option, text) : 0;
}

int task_filter_new(struct task_filter **out, const char *pids, const char *tids,
                    const char *comm_pattern, struct failure *failure)
{
    struct task_filter *filter = memory_new(1, sizeof(*filter));
    int error = parse_ids(&filter->pids, "-p", pids, failure);

    if (!error)
        error = parse_ids(&filter->tids, "-t", tids, failure);
    if (!error && comm_pattern && regcomp(&filter->pattern, comm_pattern, REG_EXTENDED | REG_NOSUB))
        error = fail_usage(failure, "--comm: '%s' isn't a regular expression", comm_pattern);
    if (error) {
        task_filter_free(filter);
        return error;
    }
    filter->has_pattern = comm_pattern;
    *out = filter;
    return 0;
}

void task_filter_free(struct task_filter *filter)
{
    if (!filter)
        return;
    if (filter->has_pattern)
        regfree(&filter->pattern);
    free(filter->pids.ids);
    free(filter->tids.ids);
    free(filter);
}

static bool list_has(const struct id_list *list, int32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

static bool is_listed(const struct task_filter *filter, const struct identity *who)
{
    return (!filter->pids.count && !filter->tids.count) || list_has(&filter->pids, who->pid) ||
           list_has(&filter->tids, who->tid);
}

static bool task_filter_accepts(const struct identity *who, void *context)
{
    const struct task_filter *filter = context;

    return is_listed(filter, who) &&
           (!filter->has_pattern || regexec(&filter->pattern, who->comm, 0, NULL, 0) == 0);
}

int task_filter_add_profile(struct task_filter *filter, struct profile **sum,
                            const struct profile *part, struct failure *failure)
{
    if (part && !*sum)
        *sum = profile_new();
    if (!part || profile_merge(*sum, part, task_filter_accepts, filter))
        return 0;
    return fail(failure, EINVAL,
                "the recording holds samples of both %s and %s, which don't add up: choose a part "
                "with --from and --to",
                (*sum)->setup.event, part->setup.event);
}

bool task_filter_cut_rows(struct task_filter *filter, struct snapshot *snapshot)
{
    bool has_kept_any = false;

    for (size_t i = 0; i < snapshot->row_count; i++) {
        if (task_filter_accepts(&snapshot->rows[i]->who, filter))
            has_kept_any = true;
        else
            snapshot->rows[i]->type = ROW_OTHER;
    }
    return has_kept_any;
}
