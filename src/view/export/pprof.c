/* A gzipped perftools.profiles.Profile. Functions are named in it, so pprof needs no binaries. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "analysis/profile_summary.h"
#include "analysis/sampled_counts.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/export/call_tree.h"
#include "view/export/protobuf.h"
#include "view/export/writers.h"

/* Field numbers of profile.proto. */
enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE = 2,
    FIELD_MAPPING = 3,
    FIELD_LOCATION = 4,
    FIELD_FUNCTION = 5,
    FIELD_STRING = 6,
    FIELD_TIME = 9,
    FIELD_DURATION = 10,
    FIELD_PERIOD_TYPE = 11,
    FIELD_PERIOD = 12,
    FIELD_DEFAULT_TYPE = 14,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_PATH = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
};

#define GZIP_HEADER 16 /* added to zlib's window bits */
#define PAGE_BYTES 4096ULL
/* Addresses that neither programs nor kernels use. */
#define SPARE_START (1ULL << 60)
#define SPARE_END (1ULL << 62)

/* Where a binary's offsets from `first` to `last` are put in the export's addresses. */
struct extent {
    uint64_t first, last, start;
    bool moves;
};

struct writer {
    const struct profile *profile;
    struct extent *extents; /* by binary */
    bool *written;          /* by location */
    struct protobuf message;
    uint64_t string_count;
    bool adds_cycles, adds_instructions; /* as types of their own, unless they are sampled */
    struct topdown parts;                /* those that the method gives, if topdown was sampled */
    float (*shares)[PART_COUNT];         /* of those parts, by function */
};

/* Escaped, as pprof prints names as they are. */
static uint64_t add_string(struct writer *writer, const char *bytes)
{
    char *text = text_for_terminal(bytes);

    protobuf_bytes(&writer->message, FIELD_STRING, text, strlen(text));
    free(text);
    return writer->string_count++;
}

static void add_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    struct protobuf type = {0};

    protobuf_number(&type, TYPE_NAME, add_string(writer, name));
    protobuf_number(&type, TYPE_UNIT, add_string(writer, unit));
    protobuf_nest(&writer->message, field, &type);
}

static bool is_sampled(const struct profile_setup *setup, const char *name)
{
    for (size_t event = 0; event <= setup->other_count; event++)
        if (!strcmp(profile_setup_event(setup, event), name))
            return true;
    return false;
}

/* pprof can only add, so a sample's cycles are split as its function's slots are. */
static void find_shares(struct writer *writer, const struct function_summary *summary)
{
    const struct profile_setup *setup = &writer->profile->setup;

    writer->parts = sampled_topdown(setup, &summary->total).topdown;
    if (!writer->parts.part_count)
        return;
    writer->shares = memory_new(writer->profile->functions.count, sizeof(*writer->shares));
    for (const struct function_entry *entry = summary->entries;
         entry < summary->entries + summary->count; entry++) {
        struct topdown own = sampled_topdown(setup, &entry->self).topdown;

        for (size_t i = 0; i < own.part_count; i++)
            writer->shares[entry->function->index][i] = (float)own.parts[i].value;
    }
}

static void add_types(struct writer *writer, const struct profile_weight *total)
{
    const struct profile_setup *setup = &writer->profile->setup;
    bool is_time = export_period_is_time(writer->profile);
    const char *name = is_time && !profile_is_off_cpu(setup) ? "cpu" : writer->profile->setup.event;
    const char *unit = is_time ? "nanoseconds" : "count";

    writer->adds_cycles = total->cycles && !is_sampled(setup, "cycles");
    writer->adds_instructions = total->instructions && !is_sampled(setup, "instructions");
    add_type(writer, FIELD_SAMPLE_TYPE, "samples", "count");
    add_type(writer, FIELD_SAMPLE_TYPE, name, unit);
    if (writer->adds_cycles)
        add_type(writer, FIELD_SAMPLE_TYPE, "cycles", "count");
    if (writer->adds_instructions)
        add_type(writer, FIELD_SAMPLE_TYPE, "instructions", "count");
    for (size_t i = 0; i < setup->other_count; i++)
        add_type(writer, FIELD_SAMPLE_TYPE, setup->others[i], "count");
    for (size_t i = 0; i < writer->parts.part_count; i++)
        add_type(writer, FIELD_SAMPLE_TYPE, writer->parts.parts[i].part->name, "count");
    add_type(writer, FIELD_PERIOD_TYPE, name, unit);
    protobuf_number(&writer->message, FIELD_PERIOD, total->period / MAX(total->samples, 1));
    protobuf_number(&writer->message, FIELD_DEFAULT_TYPE, add_string(writer, name));
}

/* Each is where the linker or the kernel put it, so they may overlap. */
static struct extent *measure_binaries(const struct profile *profile)
{
    struct extent *extents = memory_new(profile->binaries.count, sizeof(*extents));

    /* A file is mapped from its head, so that pprof can work out the linker's addresses. */
    for (size_t i = 0; i < profile->binaries.count; i++)
        extents[i].first = profile->binaries.items[i]->type == BINARY_FILE ? 0 : UINT64_MAX;
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = profile->locations.items[i];
        struct extent *extent = &extents[location->function->binary->index];

        extent->first = MIN(extent->first, location->offset & -PAGE_BYTES);
        extent->last = MAX(extent->last, location->offset | (PAGE_BYTES - 1));
        extent->start = location->address - location->offset + extent->first;
    }
    return extents;
}

static uint64_t limit_of(const struct extent *extent)
{
    return extent->start + extent->last - extent->first + 1;
}

static bool stands_alone(const struct extent *extent, const struct extent *all, size_t count)
{
    uint64_t start = extent->start, limit = limit_of(extent);

    for (const struct extent *other = all; other < all + count; other++)
        if (other != extent && other->start < limit && start < limit_of(other))
            return false;
    return start < limit && (limit <= SPARE_START || start >= SPARE_END);
}

/* pprof takes an address to be in one binary only, but a profile's come from many linkers. Of two
 * that overlap both move: `go tool pprof -disasm` looks at the linker's addresses, wherever a file
 * is mapped, and would show there the samples of the one that stayed. */
static void separate(struct extent *extents, size_t count)
{
    uint64_t spare = SPARE_START;

    for (size_t i = 0; i < count; i++)
        extents[i].moves = !stands_alone(&extents[i], extents, count);
    for (size_t i = 0; i < count; i++) {
        if (!extents[i].moves)
            continue;
        extents[i].start = spare;
        spare = limit_of(&extents[i]) + PAGE_BYTES;
    }
}

static uint64_t address_of(const struct writer *writer, const struct profile_location *location)
{
    const struct extent *extent = &writer->extents[location->function->binary->index];

    return extent->start + location->offset - extent->first;
}

static void add_mapping(struct writer *writer, const struct profile_binary *binary)
{
    const struct extent *extent = &writer->extents[binary->index];
    struct protobuf mapping = {0};

    protobuf_number(&mapping, MAPPING_ID, binary->index + 1);
    protobuf_number(&mapping, MAPPING_START, extent->start);
    protobuf_number(&mapping, MAPPING_LIMIT, limit_of(extent));
    protobuf_number(&mapping, MAPPING_OFFSET, extent->first);
    protobuf_number(&mapping, MAPPING_PATH, add_string(writer, binary->path));
    protobuf_number(&mapping, MAPPING_BUILD_ID, add_string(writer, binary->build_id));
    protobuf_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
    protobuf_nest(&writer->message, FIELD_MAPPING, &mapping);
}

/* pprof takes the first mapping for the main program. */
static void add_mappings(struct writer *writer, const struct function_summary *summary)
{
    const struct profile *profile = writer->profile;
    const struct profile_binary *first = NULL;

    for (size_t i = 0; i < summary->count && !first; i++)
        if (summary->entries[i].function->binary->type == BINARY_FILE)
            first = summary->entries[i].function->binary;
    if (first)
        add_mapping(writer, first);
    for (size_t i = 0; i < profile->binaries.count; i++)
        if (profile->binaries.items[i] != first)
            add_mapping(writer, profile->binaries.items[i]);
}

static void add_function(struct writer *writer, const struct profile_function *function)
{
    struct protobuf message = {0};
    char *name = frame_name(function);

    protobuf_number(&message, FUNCTION_ID, function->index + 1);
    protobuf_number(&message, FUNCTION_NAME, add_string(writer, name));
    protobuf_nest(&writer->message, FIELD_FUNCTION, &message);
    free(name);
}

/* A location holds the functions that were inlined there, and is known by the innermost. Writes it
 * at its first use, and returns the frame that called it. */
static const struct profile_stack *add_location(struct writer *writer,
                                                const struct profile_stack *frame)
{
    const struct profile_location *location = frame->location;
    const struct profile_stack *holder = frame;
    struct protobuf message = {0}, line = {0};

    while (holder->location->function->identity.inlined)
        holder = holder->caller;
    if (writer->written[location->index])
        return holder->caller;
    writer->written[location->index] = true;
    protobuf_number(&message, LOCATION_ID, location->index + 1);
    protobuf_number(&message, LOCATION_MAPPING, location->function->binary->index + 1);
    protobuf_number(&message, LOCATION_ADDRESS, address_of(writer, location));
    for (; frame != holder->caller; frame = frame->caller) {
        protobuf_number(&line, LINE_FUNCTION, frame->location->function->index + 1);
        protobuf_nest(&message, LOCATION_LINE, &line);
    }
    protobuf_nest(&writer->message, FIELD_LOCATION, &message);
    return holder->caller;
}

/* The label fields of a thread's samples. IDs are text, or pprof would draw them as sizes. */
static struct protobuf labels_of(struct writer *writer, const struct identity *who)
{
    char *pid = memory_printf("%d", who->pid), *tid = memory_printf("%d", who->tid);
    const struct {
        const char *key, *text;
    } labels[] = {
        {"process", who->process_comm},
        {"comm", who->comm},
        {"pid", pid},
        {"tid", tid},
        {"cgroup", who->cgroup},
        {"container", who->container ? who->container : who->container_id},
        {"pod", who->pod},
        {"namespace", who->pod_namespace},
    };
    struct protobuf fields = {0}, label = {0};

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        if (!labels[i].text || !*labels[i].text)
            continue;
        protobuf_number(&label, LABEL_KEY, add_string(writer, labels[i].key));
        protobuf_number(&label, LABEL_TEXT, add_string(writer, labels[i].text));
        protobuf_nest(&fields, SAMPLE_LABEL, &label);
    }
    free(pid);
    free(tid);
    return fields;
}

static void add_sample(struct writer *writer, const struct profile_sample *sample,
                       struct protobuf *labels)
{
    struct protobuf list = {0};
    size_t label_size = labels->size, function = sample->stack->location->function->index;

    /* Fields come in any order, so the rest goes after the labels and is cut off again. */
    for (const struct profile_stack *frame = sample->stack; frame;
         frame = add_location(writer, frame))
        protobuf_varint(&list, frame->location->index + 1);
    protobuf_nest(labels, SAMPLE_LOCATIONS, &list);
    protobuf_varint(&list, sample->weight.samples);
    protobuf_varint(&list, sample->weight.period);
    if (writer->adds_cycles)
        protobuf_varint(&list, sample->weight.cycles);
    if (writer->adds_instructions)
        protobuf_varint(&list, sample->weight.instructions);
    for (size_t i = 0; i < writer->profile->setup.other_count; i++)
        protobuf_varint(&list, sample->weight.others[i].period);
    for (size_t i = 0; i < writer->parts.part_count; i++)
        protobuf_varint(&list,
                        llround((double)sample->weight.period * writer->shares[function][i]));
    protobuf_nest(labels, SAMPLE_VALUES, &list);
    protobuf_bytes(&writer->message, FIELD_SAMPLE, labels->bytes, labels->size);
    labels->size = label_size;
}

static void add_samples(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct protobuf *labels = memory_new(profile->threads.count, sizeof(*labels));

    for (size_t i = 0; i < profile->threads.count; i++)
        labels[i] = labels_of(writer, &profile->threads.items[i]->who);
    for (size_t i = 0; i < profile->samples.count; i++)
        add_sample(writer, profile->samples.items[i],
                   &labels[profile->samples.items[i]->thread->index]);
    for (size_t i = 0; i < profile->threads.count; i++)
        free(labels[i].bytes);
    free(labels);
}

static void write_gzipped(const struct protobuf *message, FILE *out)
{
    z_stream stream = {.next_in = (Bytef *)message->bytes, .avail_in = message->size};

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_HEADER,
                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY))
        memory_check(NULL);
    stream.avail_out = deflateBound(&stream, message->size);
    Bytef *bytes = stream.next_out = memory_new(stream.avail_out, 1);

    deflate(&stream, Z_FINISH);
    fwrite(bytes, 1, stream.total_out, out);
    deflateEnd(&stream);
    free(bytes);
}

int pprof_write(const struct export_job *job, struct failure *failure)
{
    const struct profile *profile = job->profile;
    struct writer writer = {.profile = profile};

    if (isatty(fileno(job->out)))
        return fail_usage(failure, "--format pprof isn't text; give it a file with -o");
    struct function_summary summary = profile_summarize_functions(profile);

    writer.extents = measure_binaries(profile);
    separate(writer.extents, profile->binaries.count);
    writer.written = memory_new(profile->locations.count, sizeof(*writer.written));
    add_string(&writer, "");
    protobuf_number(&writer.message, FIELD_TIME, job->start);
    protobuf_number(&writer.message, FIELD_DURATION, job->end - job->start);
    find_shares(&writer, &summary);
    add_types(&writer, &summary.total);
    add_mappings(&writer, &summary);
    for (size_t i = 0; i < profile->functions.count; i++)
        add_function(&writer, profile->functions.items[i]);
    add_samples(&writer);
    write_gzipped(&writer.message, job->out);
    free(writer.message.bytes);
    free(writer.extents);
    free(writer.written);
    free(writer.shares);
    free(summary.entries);
    return 0;
}
