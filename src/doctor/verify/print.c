#include "doctor/verify/print.h"

#include <math.h>

#include "base/memory.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

#define NUMBER_SIZE 32

static const struct {
    const char *text, *json;
} result_names[VERDICT_RESULTS] = {
    [VERDICT_PASS] = {"pass", "pass"},
    [VERDICT_FAIL] = {"fail", "fail"},
    [VERDICT_NOT_CHECKED] = {"not checked", "not_checked"},
};

static json_t *number_or_null(double number, bool whole)
{
    return !isfinite(number) ? json_null() : whole ? jsonl_amount(number) : jsonl_ratio(number);
}

static json_t *value_or_null(struct value value)
{
    return number_or_null(value.missing ? NAN : value.number, false);
}

static void write_verdict(FILE *out, const char *pmu, const struct check_verdict *verdict)
{
    json_t *line = jsonl_new("verdict");
    bool whole = verdict->unit == VERDICT_COUNT;

    json_object_set_new(line, "name", jsonl_text(verdict->name));
    json_object_set_new(line, "pmu", jsonl_text(pmu));
    json_object_set_new(line, "result", jsonl_text(result_names[verdict->result].json));
    json_object_set_new(line, "expected", number_or_null(verdict->expected, whole));
    json_object_set_new(line, "tolerance", number_or_null(verdict->tolerance, false));
    json_object_set_new(line, "source", jsonl_text(verdict->source));
    json_object_set_new(line, "measured", number_or_null(verdict->measured, whole));
    json_object_set_new(line, "note", jsonl_text(verdict->note[0] ? verdict->note : NULL));
    jsonl_write(out, line);
}

static void write_core(FILE *out, const struct core_evidence *core,
                       const struct check_verdict *verdicts)
{
    json_t *line = jsonl_new("core");

    json_object_set_new(line, "pmu", jsonl_text(core->pmu));
    json_object_set_new(line, "model", jsonl_text(core->model));
    json_object_set_new(line, "cpuid", jsonl_text(core->cpuid));
    json_object_set_new(line, "cpu", core->cpu < 0 ? json_null() : json_integer(core->cpu));
    json_object_set_new(line, "topdown_method", jsonl_text(core->method));
    json_object_set_new(line, "rotates", json_boolean(core->rotates));
    json_object_set_new(line, "compute_ipc", value_or_null(core->compute_ipc));
    json_object_set_new(line, "memory_ipc", value_or_null(core->memory_ipc));
    jsonl_write(out, line);
    for (size_t i = 0; i < VERDICTS_PER_CORE; i++)
        write_verdict(out, core->pmu, &verdicts[i]);
}

static void write_report(FILE *out, const struct evidence *evidence,
                         const struct verdicts *verdicts)
{
    json_t *line = jsonl_new("machine");

    json_object_set_new(line, "bpfpmu", jsonl_text(BPFPMU_VERSION));
    json_object_set_new(line, "kernel", jsonl_text(evidence->kernel));
    json_object_set_new(line, "arch", jsonl_text(evidence->arch));
    json_object_set_new(line, "hypervisor", jsonl_text(evidence->hypervisor));
    json_object_set_new(line, "nmi_watchdog", json_boolean(evidence->watchdog));
    jsonl_write(out, line);
    for (size_t k = 0; k < evidence->core_count; k++)
        write_core(out, &evidence->cores[k], verdicts->of[k]);
    line = jsonl_new("summary");
    for (size_t i = 0; i < VERDICT_RESULTS; i++)
        json_object_set_new(line, result_names[i].json, jsonl_count(verdicts->result_counts[i]));
    jsonl_write(out, line);
}

static const char *format_number(char text[NUMBER_SIZE], enum verdict_unit unit, double number)
{
    if (unit == VERDICT_SHARE)
        snprintf(text, NUMBER_SIZE, "%.1f%%", 100 * number);
    else
        snprintf(text, NUMBER_SIZE, "%.*f", unit == VERDICT_RATIO ? 3 : 0, number);
    return isnan(number) ? "-" : text;
}

static void add_verdict(struct table *table, const struct check_verdict *verdict)
{
    char number[NUMBER_SIZE];

    table_add_text(table, verdict->name);
    table_add_text(table, format_number(number, verdict->unit, verdict->measured));
    table_add_text(table, format_number(number, verdict->unit, verdict->expected));
    if (!verdict->source)
        table_add_text(table, "");
    else if (isnan(verdict->tolerance))
        table_add_text(table, "or more");
    else
        table_take_text(table,
                        memory_printf("+-%.0f%%, %s", 100 * verdict->tolerance, verdict->source));
    table_take_text(table, memory_printf("%s%s%s", result_names[verdict->result].text,
                                         verdict->note[0] ? ": " : "", verdict->note));
}

static void print_core(FILE *out, const struct core_evidence *core,
                       const struct check_verdict *verdicts)
{
    struct table *table = table_new();

    fputc('\n', out);
    table_print_note(out, "CPU:          %s (%s), PMU %s", core->model, core->cpuid, core->pmu);
    table_print_note(out, "Topdown:      %s%s", core->method ?: "none",
                     core->rotates ? ", taking turns" : "");
    if (!core->compute_ipc.missing && !core->memory_ipc.missing)
        fprintf(out, "Plain IPC:    %.2f in the compute loop, %.2f in the memory loop, on CPU %d\n",
                core->compute_ipc.number, core->memory_ipc.number, core->cpu);
    fputc('\n', out);
    table_add_column(table, "CHECK", TABLE_LEFT, 0);
    table_add_column(table, "MEASURED", TABLE_RIGHT, 0);
    table_add_column(table, "EXPECTED", TABLE_RIGHT, 0);
    table_add_column(table, "", TABLE_LEFT, 0);
    table_add_column(table, "RESULT", TABLE_LEFT, 0);
    for (size_t i = 0; i < VERDICTS_PER_CORE; i++)
        add_verdict(table, &verdicts[i]);
    table_finish(table, out);
}

static void print_report(FILE *out, const struct evidence *evidence,
                         const struct verdicts *verdicts)
{
    table_print_note(out, "bpfpmu:       %s", BPFPMU_VERSION);
    table_print_note(out, "Kernel:       Linux %s on %s", evidence->kernel, evidence->arch);
    table_print_note(out, "Hypervisor:   %s", evidence->hypervisor ?: "none found");
    table_print_note(out, "NMI watchdog: %s", evidence->watchdog ? "on" : "off");
    for (size_t k = 0; k < evidence->core_count; k++)
        print_core(out, &evidence->cores[k], verdicts->of[k]);
    fprintf(out, "\n%zu passed, %zu failed, %zu not checked\n",
            verdicts->result_counts[VERDICT_PASS], verdicts->result_counts[VERDICT_FAIL],
            verdicts->result_counts[VERDICT_NOT_CHECKED]);
}

void verdicts_print(FILE *out, const struct evidence *evidence, const struct verdicts *verdicts,
                    bool json)
{
    if (json)
        write_report(out, evidence, verdicts);
    else
        print_report(out, evidence, verdicts);
}
