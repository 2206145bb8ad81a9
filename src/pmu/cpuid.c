#include "pmu/cpuid.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* Enough for the first CPU. Reading them all takes tens of milliseconds on a large machine. */
#define CPUINFO_BYTES 8192
#define MIDR_ARCHITECTURE 0xf0000 /* the same in every core since ARMv7 */

struct cpuinfo {
    char text[CPUINFO_BYTES];
};

static void read_cpuinfo(struct cpuinfo *info, const char *procfs)
{
    char *path = memory_printf("%s/cpuinfo", procfs);
    FILE *file = fopen(path, "re");

    info->text[file ? fread(info->text, 1, sizeof(info->text) - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    free(path);
}

static char *find_field(const struct cpuinfo *info, const char *key)
{
    struct cpuinfo copy = *info;
    char *rest = copy.text;

    for (char *line; (line = strsep(&rest, "\n"));)
        if (!strcmp(text_trim(strsep(&line, ":")), key) && line)
            return memory_strdup(text_trim(line));
    return NULL;
}

char *cpuid_read_field(const char *procfs, const char *key)
{
    struct cpuinfo info;

    read_cpuinfo(&info, procfs);
    return find_field(&info, key);
}

static char *join_fields(const struct cpuinfo *info, const char *first_key, const char *second_key,
                         const char *third_key, bool third_to_hex)
{
    char *first = find_field(info, first_key), *second = find_field(info, second_key);
    char *third = find_field(info, third_key), *id = NULL;

    if (first && second && third)
        id = third_to_hex ? memory_printf("%s-%s-%lX", first, second, strtoul(third, NULL, 10))
                          : memory_printf("%s-%s-%s", first, second, third);
    free(first);
    free(second);
    free(third);
    return id;
}

/* From a line such as "revision : 2.0 (pvr 0080 0200)". */
static char *find_pvr(const struct cpuinfo *info)
{
    char *pvr = strstr(info->text, "(pvr ");

    if (!pvr)
        return NULL;
    unsigned long version = strtoul(pvr + strlen("(pvr "), &pvr, 16);
    return memory_printf("0x%04lx%04lx", version, strtoul(pvr, NULL, 16));
}

/* 32-bit Arm has no file for its MIDR, but spells out the fields. Its clusters may differ. */
static char *find_midr(struct cpuinfo *info, int cpu)
{
    static const struct {
        const char *key;
        unsigned shift;
    } fields[] = {
        {"CPU implementer", 24}, {"CPU variant", 20}, {"CPU part", 4}, {"CPU revision", 0}};
    unsigned long midr = MIDR_ARCHITECTURE;
    char *heading = memory_printf("\nprocessor\t: %d\n", cpu);
    const char *own = strstr(info->text, heading);

    free(heading);
    if (own)
        memmove(info->text, own, strlen(own) + 1);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        char *text = find_field(info, fields[i].key);

        if (!text)
            return NULL;
        midr |= strtoul(text, NULL, 0) << fields[i].shift;
        free(text);
    }
    return memory_printf("0x%016lx", midr);
}

char *cpuid_read(const char *sysfs, const char *procfs, int cpu)
{
    char *id = file_read("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1", sysfs, cpu);
    struct cpuinfo info;

    if (id)
        return id;
    read_cpuinfo(&info, procfs);
    id = join_fields(&info, "vendor_id", "cpu family", "model", true);
    if (!id)
        id = join_fields(&info, "mvendorid", "marchid", "mimpid", false);
    if (!id)
        id = find_pvr(&info);
    if (!id)
        id = find_midr(&info, cpu);
    if (!id)
        id = find_field(&info, "cpu model");
    return id ? id : memory_strdup("unknown");
}

char *cpuid_with_stepping(const char *cpuid, const char *procfs)
{
    bool lacks_it = !fnmatch("+([A-Za-z])-+([0-9])-+([0-9A-Fa-f])", cpuid, FNM_EXTMATCH);
    char *stepping = lacks_it ? cpuid_read_field(procfs, "stepping") : NULL;
    char *id = stepping ? memory_printf("%s-%lX", cpuid, strtoul(stepping, NULL, 10))
                        : memory_strdup(cpuid);

    free(stepping);
    return id;
}
