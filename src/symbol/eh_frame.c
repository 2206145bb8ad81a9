#include "symbol/eh_frame.h"

#include <dwarf.h>
#include <unistd.h>

#define FORM_MASK 0x0f
/* Real ones take about 30 bytes. Each function's entry may have its common entry read again. */
#define MAX_COMMON_ENTRY_BYTES 256
#define INDEX_VERSION 1

static struct byte_reader reader_of(const struct eh_frame *section, const uint8_t *start,
                                    const uint8_t *end)
{
    return (struct byte_reader){start, end < start ? start : end,
                                .big_endian = section->ident[EI_DATA] == ELFDATA2MSB};
}

/* Fails for the forms that no compiler uses here. */
static uint64_t read_encoded(const struct eh_frame *section, struct byte_reader *reader,
                             unsigned encoding)
{
    unsigned form = encoding & FORM_MASK & ~DW_EH_PE_signed;

    if (form == DW_EH_PE_udata8 ||
        (form == DW_EH_PE_absptr && section->ident[EI_CLASS] == ELFCLASS64))
        return byte_reader_number(reader, 8);
    reader->failed |= form != DW_EH_PE_absptr && form != DW_EH_PE_udata4;
    uint64_t number = byte_reader_number(reader, 4);

    return encoding & DW_EH_PE_signed ? (uint64_t)(int32_t)number : number;
}

/* A file without section headers still has the index that exceptions use, which points to it. */
static bool find_by_index(const struct elf_file *file, const struct eh_frame *section,
                          GElf_Shdr *found)
{
    uint64_t address = 0;
    GElf_Phdr segment;
    uint8_t index[12];

    for (int i = 0; i < PN_XNUM && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME ||
            pread(file->fd, index, sizeof(index), (off_t)segment.p_offset) != sizeof(index) ||
            index[0] != INDEX_VERSION || (index[1] & ~FORM_MASK) != DW_EH_PE_pcrel)
            continue;
        struct byte_reader reader = reader_of(section, index + 4, index + sizeof(index));

        address = segment.p_vaddr + 4 + read_encoded(section, &reader, index[1]);
    }
    for (int i = 0; address && i < PN_XNUM && gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t into = address - segment.p_vaddr;

        *found = (GElf_Shdr){.sh_addr = address,
                             .sh_offset = segment.p_offset + into,
                             .sh_size = segment.p_filesz - into};
        if (segment.p_type == PT_LOAD && into < segment.p_filesz)
            return true;
    }
    return false;
}

struct eh_frame eh_frame_read(const struct elf_file *file)
{
    struct eh_frame section = {.ident = file->header.e_ident};
    GElf_Shdr header;

    if ((elf_file_section_named(file, ".eh_frame", &header) ||
         find_by_index(file, &section, &header)) &&
        (section.data.d_buf = elf_file_copy_section(file, &header))) {
        section.data.d_size = header.sh_size;
        section.address = header.sh_addr;
    }
    return section;
}

static bool read_augmentation(const struct eh_frame *section, const Dwarf_CIE *cie,
                              struct frame_common *common)
{
    if (!common->has_extra)
        return !*cie->augmentation;
    if (!cie->augmentation_data ||
        cie->augmentation_data_size >
            (size_t)(cie->initial_instructions_end - cie->augmentation_data))
        return false;
    struct byte_reader data = reader_of(section, cie->augmentation_data,
                                        cie->augmentation_data + cie->augmentation_data_size);

    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            common->encoding = byte_reader_number(&data, 1);
        else if (*letter == 'L')
            byte_reader_number(&data, 1);
        else if (*letter == 'P')
            read_encoded(section, &data, byte_reader_number(&data, 1));
        common->is_signal |= *letter == 'S';
    }
    return !data.failed;
}

static bool read_common(struct eh_frame *section, uint64_t place, struct frame_common *common)
{
    Elf_Data window = section->data;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (place >= window.d_size)
        return false;
    if (section->last_common_after == place + 1) {
        *common = section->last_common;
        return true;
    }
    if (window.d_size - place > MAX_COMMON_ENTRY_BYTES)
        window.d_size = place + MAX_COMMON_ENTRY_BYTES;
    if (dwarf_next_cfi(section->ident, &window, true, place, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return false;
    const Dwarf_CIE *cie = &entry.cie;

    *common = (struct frame_common){
        .code_factor = cie->code_alignment_factor,
        .data_factor = cie->data_alignment_factor,
        .return_register = cie->return_address_register,
        .instructions =
            reader_of(section, cie->initial_instructions, cie->initial_instructions_end),
        .encoding = DW_EH_PE_absptr,
        .has_extra = *cie->augmentation == 'z',
    };
    if (!read_augmentation(section, cie, common))
        return false;
    section->last_common = *common;
    section->last_common_after = place + 1;
    return true;
}

static bool read_function(struct eh_frame *section, const Dwarf_FDE *fde, struct frame_entry *entry)
{
    if (!read_common(section, fde->CIE_pointer, &entry->common))
        return false;
    unsigned encoding = entry->common.encoding, origin = encoding & ~FORM_MASK;
    struct byte_reader reader = reader_of(section, fde->start, fde->end);

    entry->start = read_encoded(section, &reader, encoding);
    entry->size = read_encoded(section, &reader, encoding);
    if (entry->common.has_extra)
        byte_reader_take(&reader, byte_reader_leb128(&reader, false));
    /* The linker leaves 0 in the entry of a function that it discards. */
    if (reader.failed || !entry->start || !entry->size || (origin && origin != DW_EH_PE_pcrel))
        return false;
    if (origin)
        entry->start += section->address + (fde->start - (const uint8_t *)section->data.d_buf);
    entry->instructions = reader;
    return true;
}

bool eh_frame_next(struct eh_frame *section, uint64_t *place, struct frame_entry *entry)
{
    while (*place < section->data.d_size) {
        Dwarf_CFI_Entry raw;
        Dwarf_Off next = 0;

        if (dwarf_next_cfi(section->ident, &section->data, true, *place, &next, &raw) ||
            next <= *place)
            return false;
        entry->place = *place;
        *place = next;
        if (!dwarf_cfi_cie_p(&raw) && read_function(section, &raw.fde, entry))
            return true;
    }
    return false;
}
