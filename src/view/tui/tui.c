#include "view/tui/tui.h"

#include <sys/param.h>

#include "view/tui/pen.h"
#include "view/tui/screens.h"
#include "view/tui/terminal.h"
#include "view/tui/timeline_keys.h"

/* How late the end of the run, or a signal that came just before the wait, may be noticed. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)

/* Returns false to quit. */
static bool take_key(struct stage *stage, int key)
{
    bool in_overlay = stage->top->ops->is_overlay;

    if (key == TERMINAL_KEY(KEY_RESIZE) || key == TERMINAL_CONTROL('L')) {
        clearok(curscr, true);
        return true;
    }
    stage_hush(stage);
    if ((stage->prompt.label && prompt_key(&stage->prompt, key)) ||
        stage->top->ops->key(stage->top, key))
        return true;
    if (key == TERMINAL_ESCAPE || key == '\b' || (key == 'q' && in_overlay)) {
        if (stage->top->below)
            stage_pop(stage);
    } else if (key == 'q' || key == TERMINAL_KEY(KEY_F(10))) {
        return false;
    } else if (!in_overlay && (key == '?' || key == 'h' || key == TERMINAL_KEY(KEY_F(1)))) {
        help_screen_open(stage);
    } else if (stage->top->ops->update) {
        feed_keys_take(stage, key);
    }
    return true;
}

static bool target_ended(struct source *source)
{
    return source->ops->target_ended && source->ops->target_ended(source);
}

static bool is_over(const struct feed *feed, const struct tui_options *options)
{
    bool has_shown_all = options->count && feed->snapshot && feed->number + 1 >= options->count;

    if (options->count && feed->replay && feed_is_at_end(feed))
        has_shown_all = true;
    /* The last interval stays on the screen for as long as the others did. */
    return terminal_wants_exit() || (has_shown_all && !feed_time_left(feed)) ||
           (options->finished && options->finished(options->context));
}

static int tick(struct stage *stage, struct failure *failure)
{
    int changed = feed_tick(&stage->feed, failure);

    if (changed < 0 && stage->feed.replay) {
        stage_say(stage, "%s", failure->message);
        changed = 1;
    }
    if (changed > 0 && !stage->feed.replay)
        probes_review(&stage->probes, stage->feed.snapshot);
    if (changed > 0)
        stage_update(stage);
    return changed;
}

static int run(struct stage *stage, const struct tui_options *options, struct failure *failure)
{
    struct feed *feed = &stage->feed;
    int changed = 1, key;

    while (changed >= 0) {
        uint64_t wait_ns;

        /* Keys that have queued up share one drawing. */
        for (; terminal_read_key(&key); changed = 1) {
            if (!take_key(stage, key))
                return 0;
        }
        if (changed)
            stage_draw(stage);
        wait_ns = feed_is_summing(feed) ? 0 : MIN(feed_time_left(feed), LONGEST_WAIT_NS);
        if (terminal_wait(feed->source->fd, held_output_fd(options->output), wait_ns))
            feed->source->ops->service(feed->source);
        held_output_take(options->output);
        if (is_over(feed, options))
            return 0;
        changed = tick(stage, failure);
    }
    return changed;
}

int tui_run(struct source *source, const struct tui_options *options, struct failure *failure)
{
    struct stage stage = {.probes.source = source};
    int error = feed_open(&stage.feed, source, options, failure);

    if (error >= 0)
        error = top_screen_open(&stage, options, failure);
    if (!error)
        error = terminal_open(failure);
    if (!error) {
        pen_setup();
        error = run(&stage, options, failure);
        terminal_close();
        if (target_ended(source))
            failure_warn("%s has ended", source->layout->target);
    }
    while (stage.top)
        stage_pop(&stage);
    stage_hush(&stage);
    feed_close(&stage.feed);
    return error;
}
