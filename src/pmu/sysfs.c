#include "pmu/sysfs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define DEVICES "%s/bus/event_source/devices"

struct names pmu_list(const char *sysfs)
{
    return names_in_folder(DEVICES, sysfs);
}

bool pmu_find(struct pmu *pmu, const char *sysfs, const char *name)
{
    *pmu = (struct pmu){.sysfs = sysfs};
    snprintf(pmu->name, sizeof(pmu->name), "%s", name);
    if (!pmu_has_file(pmu, "type") &&
        !names_take(pmu_list(sysfs), name, pmu->name, sizeof(pmu->name)))
        return false;
    pmu->type = pmu_read_number(pmu, "type");
    return pmu_has_file(pmu, "type");
}

enum pmu_scope pmu_scope(const struct pmu *pmu)
{
    if (!strcmp(pmu->name, "cpu") || pmu_has_file(pmu, "cpus"))
        return PMU_OF_CORE;
    return pmu_has_file(pmu, "cpumask") ? PMU_OF_PACKAGE : PMU_OF_CPU;
}

char *pmu_read(const struct pmu *pmu, const char *file)
{
    return file_read(DEVICES "/%s/%s", pmu->sysfs, pmu->name, file);
}

bool pmu_has_file(const struct pmu *pmu, const char *file)
{
    char *text = pmu_read(pmu, file);
    bool exists = text != NULL;

    free(text);
    return exists;
}

unsigned pmu_read_number(const struct pmu *pmu, const char *file)
{
    char *text = pmu_read(pmu, file);
    uint64_t number;
    bool valid = text && event_number_parse(text, &number) && number <= UINT32_MAX;

    free(text);
    return valid ? (unsigned)number : 0;
}

struct names pmu_terms(const struct pmu *pmu)
{
    return names_in_folder(DEVICES "/%s/format", pmu->sysfs, pmu->name);
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (!strcasecmp(name, "config"))
        return &attr->config;
    if (!strcasecmp(name, "config1"))
        return &attr->config1;
    return strcasecmp(name, "config2") ? NULL : &attr->config2;
}

/* `format` is like "config:0-7,32-35". The value's low bits go to the lowest positions. */
static int spread_bits(char *format, uint64_t value, struct perf_event_attr *attr)
{
    __u64 *word = config_word(attr, strsep(&format, ":"));
    struct cpuset positions;

    if (!word || !format || !cpuset_parse(&positions, format))
        return -ENOENT;
    for (int bit = 0; bit < 64; bit++) {
        if (!cpuset_has(&positions, bit))
            continue;
        *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return value ? -ERANGE : 0;
}

int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
                 struct perf_event_attr *attr)
{
    __u64 *word = config_word(attr, term);
    char spelling[EVENT_TEXT_SIZE];

    if (word) {
        *word = value;
        return 0;
    }
    char *format = file_read(DEVICES "/%s/format/%s", pmu->sysfs, pmu->name, term);

    if (!format && names_take(pmu_terms(pmu), term, spelling, sizeof(spelling)))
        format = file_read(DEVICES "/%s/format/%s", pmu->sysfs, pmu->name, spelling);
    int error = format ? spread_bits(format, value, attr) : -ENOENT;
    free(format);
    return error;
}

bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr)
{
    char *copy = memory_strdup(terms), *rest = copy;
    struct perf_event_attr encoded = *attr;
    bool valid = *terms != '\0';

    encoded.type = pmu->type;
    for (char *text; valid && (text = text_next_item(&rest));) {
        const char *term = strsep(&text, "=");
        uint64_t value = 1;

        valid = (!text || event_number_parse(text, &value)) &&
                !pmu_set_term(pmu, term, value, &encoded);
    }
    free(copy);
    if (valid)
        *attr = encoded;
    return valid;
}

struct names pmu_events(const struct pmu *pmu)
{
    struct names files = names_in_folder(DEVICES "/%s/events", pmu->sysfs, pmu->name);
    struct names events = {0};

    /* The files with a dot, such as NAME.scale and NAME.unit, describe an event. */
    for (size_t i = 0; i < files.count; i++)
        if (!strchr(files.items[i], '.'))
            names_add(&events, "%s", files.items[i]);
    names_release(&files);
    return events;
}

bool pmu_encode_event(const struct pmu *pmu, const char *name, struct perf_event_attr *attr,
                      double *scale)
{
    char *terms = file_read(DEVICES "/%s/events/%s", pmu->sysfs, pmu->name, name);
    char *scale_text = file_read(DEVICES "/%s/events/%s.scale", pmu->sysfs, pmu->name, name);
    double factor = scale_text ? strtod(scale_text, NULL) : 1;
    bool valid = terms && isfinite(factor) && factor > 0 && pmu_encode(pmu, terms, attr);

    if (valid)
        *scale = factor;
    free(terms);
    free(scale_text);
    return valid;
}
