/* Linked only into the static program, which must never load a library of the machine that it runs
 * on: that one was built for another C library. */
#include <nss.h>
#include <stddef.h>

/* /etc/nsswitch.conf may name modules, such as sss or systemd. These two are built in. */
static void __attribute__((constructor)) use_only_built_in_names(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("hosts", "files dns");
}

/* The linker sends dlopen(3) here. */
void *__wrap_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags)
{
    (void)name, (void)flags;
    return NULL;
}
