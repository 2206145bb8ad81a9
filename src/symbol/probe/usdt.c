#include "symbol/probe/usdt.h"

#include <string.h>

#include "base/memory.h"

#define NOTE_TYPE 3

/* A note holds these, and then the provider, the name and the arguments as strings. */
struct note_head {
    uint64_t address, base, semaphore;
};

/* `base` is where the section .stapsdt.base is now, or 0. Prelinking moves it with the code. */
static bool parse_note(struct usdt_probe *probe, const char *note, size_t size, uint64_t base)
{
    struct note_head head;

    if (size <= sizeof(head) || note[size - 1])
        return false;
    memcpy(&head, note, sizeof(head));
    uint64_t moved = base && head.base ? base - head.base : 0;

    probe->provider = note + sizeof(head);
    probe->name = strchr(probe->provider, '\0') + 1;
    probe->address = head.address + moved;
    probe->semaphore = head.semaphore ? head.semaphore + moved : 0;
    return probe->name < note + size;
}

struct usdt_probe *usdt_read(const struct elf_file *file, size_t *count)
{
    GElf_Shdr header;
    uint64_t base = elf_file_section_named(file, ".stapsdt.base", &header) ? header.sh_addr : 0;
    Elf_Data *data = elf_file_section_data(elf_file_section_named(file, ".note.stapsdt", &header));
    struct usdt_probe *probes = NULL, probe;
    size_t capacity = 0, owner, body;
    GElf_Nhdr note;

    *count = 0;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &body));)
        if (note.n_type == NOTE_TYPE &&
            parse_note(&probe, (const char *)data->d_buf + body, note.n_descsz, base))
            *memory_append(probes, *count, capacity) = probe;
    return probes;
}
