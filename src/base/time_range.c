#include "base/time_range.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"

#define LATEST_S 9000000000LL
#define S_PER_DAY 86400
#define MS_PER_S 1000
#define FIRST_MS 1000000000000LL /* in 2001 as milliseconds, and too late as seconds */

/* Reads the ".25" after a number of seconds, if it is there. */
static const char *read_fraction(const char *text, uint64_t *ns)
{
    *ns = 0;
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
        return text;
    text++;
    for (uint64_t step = NS_PER_S / 10; isdigit((unsigned char)*text); step /= 10)
        *ns += (*text++ - '0') * step;
    return text;
}

/* "03:12", "03:12:30.5", "3:12pm" or "3pm". Returns the rest, or NULL. */
static const char *read_clock(const char *text, struct tm *clock, uint64_t *ns)
{
    const char *rest = strptime(text, "%H", clock);
    bool has_minutes = rest && *rest == ':';

    *ns = 0;
    if (has_minutes)
        rest = strptime(rest, ":%M", clock);
    if (rest && *rest == ':') {
        rest = strptime(rest, ":%S", clock);
        rest = rest ? read_fraction(rest, ns) : NULL;
    }
    if (!rest)
        return NULL;
    rest += strspn(rest, " ");
    if (strncmp(rest, "AM", 2) != 0 && strncmp(rest, "PM", 2) != 0)
        return has_minutes ? rest : NULL;
    if (clock->tm_hour > 12)
        return NULL;
    clock->tm_hour = clock->tm_hour % 12 + (*rest == 'P' ? 12 : 0);
    return rest + 2;
}

/* "UTC", "Z" or "+01:00", with nothing after it. */
static bool parse_zone(const char *text, long *seconds_east)
{
    struct tm zone = {0};

    text += strspn(text, " ");
    const char *rest =
        !strcmp(text, "UTC") || !strcmp(text, "GMT") ? "" : strptime(text, "%z", &zone);

    *seconds_east = zone.tm_gmtoff;
    return rest && !*rest;
}

static bool set_date(struct time_bound *bound, long long seconds, uint64_t ns)
{
    *bound = (struct time_bound){TIME_DATE, (uint64_t)seconds * NS_PER_S + ns};
    return seconds >= 0 && seconds <= LATEST_S;
}

static bool parse_epoch(struct time_bound *bound, const char *text)
{
    char *rest;
    long long seconds = strtoll(text, &rest, 10);
    uint64_t ns;

    if (seconds >= FIRST_MS && !*rest) /* as in a dashboard's address */
        return set_date(bound, seconds / MS_PER_S, seconds % MS_PER_S * NS_PER_MS);
    return rest != text && !*read_fraction(rest, &ns) && set_date(bound, seconds, ns);
}

static bool parse_date(struct time_bound *bound, const char *text)
{
    struct tm date = {.tm_isdst = -1};
    /* With the year first, neither is ambiguous. */
    const char *rest = strptime(text, strchr(text, '/') ? "%Y/%m/%d" : "%Y-%m-%d", &date);
    uint64_t ns = 0;
    long east;

    if (rest && *rest)
        rest = *rest == 'T' || *rest == ' ' ? read_clock(rest + 1, &date, &ns) : NULL;
    if (!rest)
        return false;
    struct tm midnight = {.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday};

    timegm(&midnight);
    if (midnight.tm_mday != date.tm_mday) /* the 30th of February */
        return false;
    if (!*rest)
        return set_date(bound, mktime(&date), ns);
    return parse_zone(rest, &east) && set_date(bound, timegm(&date) - east, ns);
}

static bool parse_time_of_day(struct time_bound *bound, const char *text)
{
    struct tm clock = {0};
    uint64_t ns;
    long east = 0;
    const char *zone = read_clock(text, &clock, &ns);

    if (!zone || (*zone && !parse_zone(zone, &east)))
        return false;
    long seconds = (clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec - east;

    *bound = (struct time_bound){*zone ? TIME_OF_UTC_DAY : TIME_OF_DAY,
                                 (seconds % S_PER_DAY + S_PER_DAY) % S_PER_DAY * NS_PER_S + ns};
    return true;
}

/* One duration, or several that each have a unit, as in "1h30m". */
static bool parse_length(const char *text, uint64_t *ns)
{
    if (duration_parse(text, NS_PER_S, ns))
        return true;
    bool valid = *text;

    for (*ns = 0; valid && *text;) {
        size_t length = strspn(text, "+0123456789. ");
        uint64_t part = 0;

        while (isalpha((unsigned char)text[length]))
            length++;
        char *piece = memory_check(strndup(text, length));

        valid = duration_parse(piece, 0, &part) && (*ns += part) <= LATEST_S * NS_PER_S;
        free(piece);
        text += length;
    }
    return valid;
}

static bool parse_offset(struct time_bound *bound, const char *text)
{
    const char *ago = strstr(text, " AGO");

    if (!strcmp(text, "NOW"))
        text = "-0";
    if (ago && (strcmp(ago, " AGO") != 0 || *text == '+'))
        return false;
    bound->anchor = ago || *text == '-' ? TIME_BEFORE_END : TIME_AFTER_START;
    text += *text == '-';
    char *length = memory_check(strndup(text, ago ? (size_t)(ago - text) : strlen(text)));
    bool parsed = parse_length(text_trim(length), &bound->ns);

    free(length);
    return parsed;
}

static bool parse_upper_case(struct time_bound *bound, const char *text)
{
    if (*text == '@')
        return parse_epoch(bound, text + 1);
    /* Too long for an offset, a bare number is a "time" copied from JSON. */
    return parse_time_of_day(bound, text) || parse_offset(bound, text) || parse_date(bound, text) ||
           (isdigit((unsigned char)*text) && parse_epoch(bound, text));
}

bool time_bound_parse(struct time_bound *bound, const char *text)
{
    char *copy = memory_strdup(text);

    for (char *letter = copy; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    bool parsed = parse_upper_case(bound, text_trim(copy));

    free(copy);
    return parsed;
}

/* That time of day, `days` after the day of `near`. */
static uint64_t on_day(struct time_bound clock, uint64_t near, int days)
{
    bool utc = clock.anchor == TIME_OF_UTC_DAY;
    time_t seconds = (time_t)(near / NS_PER_S);
    int since_midnight = (int)(clock.ns / NS_PER_S);
    struct tm day = {0};

    (utc ? gmtime_r : localtime_r)(&seconds, &day);
    day.tm_mday += days;
    day.tm_hour = since_midnight / 3600;
    day.tm_min = since_midnight / 60 % 60;
    day.tm_sec = since_midnight % 60;
    day.tm_isdst = -1;
    seconds = utc ? timegm(&day) : mktime(&day);
    return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_S + clock.ns % NS_PER_S;
}

/* The last time that it came round in the recording; if it never did, the nearest. */
static uint64_t latest_clock(struct time_bound clock, uint64_t start, uint64_t end)
{
    int days = on_day(clock, end, 0) > end ? -1 : 0;
    uint64_t before = on_day(clock, end, days), after = on_day(clock, end, days + 1);

    return before >= start || start - before < after - end ? before : after;
}

static uint64_t resolve(struct time_bound bound, uint64_t start, uint64_t end, uint64_t unset)
{
    switch (bound.anchor) {
    case TIME_DATE:
        return bound.ns;
    case TIME_OF_DAY:
    case TIME_OF_UTC_DAY:
        return latest_clock(bound, start, end);
    case TIME_AFTER_START:
        return start + bound.ns;
    case TIME_BEFORE_END:
        return end > bound.ns ? end - bound.ns : 0;
    default:
        return unset;
    }
}

void time_range_resolve(const struct time_range *range, uint64_t start, uint64_t end,
                        uint64_t *from, uint64_t *to)
{
    *from = resolve(range->from, start, end, 0);
    *to = resolve(range->to, start, end, UINT64_MAX);
    /* In a recording of several days, the two may have fallen on different ones. */
    if ((range->to.anchor == TIME_OF_DAY || range->to.anchor == TIME_OF_UTC_DAY) &&
        range->from.anchor != TIME_UNSET && end - start >= S_PER_DAY * NS_PER_S / 2) {
        *to = on_day(range->to, *from, 0);
        if (*to < *from)
            *to = on_day(range->to, *from, 1);
    }
}

const char *time_format(char text[TIME_TEXT_SIZE], uint64_t ns, bool millis)
{
    time_t seconds = (time_t)(ns / NS_PER_S);
    struct tm local = {0};

    localtime_r(&seconds, &local);
    size_t length = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%d %H:%M:%S", &local);

    if (millis)
        snprintf(text + length, TIME_TEXT_SIZE - length, ".%03u",
                 (unsigned)(ns % NS_PER_S / NS_PER_MS));
    return text;
}
