/* Values as the cells of a table. */
#include "metric/metric.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"

static void format_three_digits(char *cell, double number, const char *unit)
{
    int decimals = number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;

    snprintf(cell, METRIC_CELL_SIZE, "%.*f%s", decimals, number, unit);
}

static void format_count(char *cell, double count)
{
    static const char *const units[] = {"k", "M", "G", "T", "P", "E"};
    size_t unit = 0;

    if (count < 99999.5) {
        /* Only an event with a unit of its own, such as joules, has a fraction. */
        snprintf(cell, METRIC_CELL_SIZE, "%.*f", count < 1000 && count != round(count) ? 2 : 0,
                 count);
        return;
    }
    for (count /= 1000; count >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        count /= 1000;
    format_three_digits(cell, count, units[unit]);
}

static void format_real(char *cell, double number)
{
    double size = fabs(number);
    char digits[METRIC_CELL_SIZE];

    if (size >= 1000 && size < 1e21)
        format_count(digits, size);
    else if (size >= 0.9995 && size < 1000)
        format_three_digits(digits, size, "");
    else
        snprintf(digits, sizeof(digits), size >= 0.01 && size < 1 ? "%.3f" : "%.2g", size);
    snprintf(cell, METRIC_CELL_SIZE, "%s%.20s", number < 0 ? "-" : "", digits);
}

static void format_bytes(char *cell, double bytes)
{
    static const char *const units[] = {"k", "M", "G", "T"};
    size_t unit = 0;

    for (bytes /= 1024; bytes >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1024;
    format_three_digits(cell, bytes, units[unit]);
}

static void format_ns(char *cell, double ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    size_t unit = 0;

    if (ns < 999.5) {
        snprintf(cell, METRIC_CELL_SIZE, ns > 0 ? "%.0fns" : "%.0f", ns);
        return;
    }
    while (ns / units[unit].ns >= 999.5 && unit + 1 < ARRAY_SIZE(units))
        unit++;
    format_three_digits(cell, ns / units[unit].ns, units[unit].name);
}

const char *metric_format(char cell[METRIC_CELL_SIZE], enum metric_unit unit, struct value value)
{
    if (value.missing)
        snprintf(cell, METRIC_CELL_SIZE, "-");
    else if (unit == UNIT_COUNT)
        format_count(cell, value.number);
    else if (unit == UNIT_REAL)
        format_real(cell, value.number);
    else if (unit == UNIT_BYTES)
        format_bytes(cell, value.number);
    else if (unit == UNIT_NS)
        format_ns(cell, value.number);
    else if (unit == UNIT_PERCENT || unit == UNIT_SHARE)
        snprintf(cell, METRIC_CELL_SIZE, "%.1f", value.number * (unit == UNIT_SHARE ? 100 : 1));
    else
        snprintf(cell, METRIC_CELL_SIZE, "%.*f", unit == UNIT_RATIO ? 2 : 0, value.number);
    return cell;
}

const char *metric_format_ns(char cell[METRIC_CELL_SIZE], uint64_t ns)
{
    format_ns(cell, (double)ns);
    return cell;
}

char metric_mark(struct value value)
{
    const struct flag_name *gravest = measure_gravest_flag(value.flags);

    return gravest && !value.missing ? gravest->mark : ' ';
}
