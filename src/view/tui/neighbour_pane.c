#include "view/tui/neighbour_pane.h"

#include <math.h>
#include <stdlib.h>

#include "view/print/neighbours.h"

static void draw_neighbour(struct pen pen, const struct neighbour *neighbour, uint64_t all_ns)
{
    char *label = neighbour_label(neighbour);

    pane_number(&pen, 7, UNIT_SHARE, all_ns ? (double)neighbour->wait_ns / (double)all_ns : NAN);
    pane_number(&pen, 7, UNIT_NS, (double)neighbour->wait_ns);
    pane_number(&pen, 7, UNIT_NS, (double)neighbour->longest_ns);
    if (neighbour->who.pid)
        pane_number(&pen, 7, UNIT_ID, neighbour->who.pid);
    else
        pen_take(&pen, 8);
    pen_text(&pen, INK_STRONG, label);
    free(label);
}

void neighbour_pane_draw(const struct neighbours *neighbours, struct cursor *cursor,
                         struct pane_place place)
{
    struct pen pen = pane_heading(place);
    uint64_t all_ns = neighbours_wait_ns(neighbours);
    bool has_summary = place.height > 1;

    pen_text(&pen, INK_PLAIN,
             " %SHARE    WAIT LONGEST     PID NEIGHBOUR (ran while this process waited)");
    cursor_fit(cursor, neighbours->count, place.height - has_summary);
    for (size_t i = cursor->top; i < cursor_end(cursor); i++)
        draw_neighbour(pane_line(place, cursor, i), neighbours->list[i], all_ns);
    if (has_summary) {
        char *summary = neighbours_summary(neighbours);

        pen = pen_line(place.y + place.height, INK_PLAIN);
        pen_printf(&pen, INK_LABEL, " %s", summary);
        free(summary);
    }
}
