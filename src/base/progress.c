#include "base/progress.h"

static void (*current_listener)(const char *work, double share);

void progress_listen(void (*listener)(const char *work, double share))
{
    current_listener = listener;
}

void progress_tell(const char *work, double share)
{
    if (current_listener)
        current_listener(work, share);
}
