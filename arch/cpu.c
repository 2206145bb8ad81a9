#include "arch/cpu.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

static const struct cpu_model *const tables[] = {
    x86_models, arm64_models, arm_models, powerpc_models, riscv_models, mips_models, generic_models,
};

const struct cpu_model *cpu_model_next(const struct cpu_model *model)
{
    bool passed = !model;

    if (model && model[1].name)
        return model + 1;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        for (const struct cpu_model *other = tables[i]; other->name; other++) {
            if (passed)
                return other;
            passed = other == model;
        }
    }
    return NULL;
}

const struct cpu_model *cpu_model_find(const char *cpuid, const char *pmu)
{
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));)
        if ((!model->pmu || !fnmatch(model->pmu, pmu, FNM_EXTMATCH)) &&
            !fnmatch(model->cpuid, cpuid, FNM_EXTMATCH | FNM_CASEFOLD))
            return model;
    return generic_models;
}

const struct cpu_event *cpu_model_event(const struct cpu_model *model, const char *name)
{
    for (const struct cpu_event *event = model->events; event && event->name; event++)
        if (!strcasecmp(event->name, name))
            return event;
    return NULL;
}
